package expr_test

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

func parsed(text string) any {
	v, err := value.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return v
}

var args = parsed(`{"id": 9007199254740993, "big": 123456789012345678901234567890, "price": 19.99, "five": 5.0, "text": "12.50",
	"rows": [{"n": 0.1}, {"n": 0.2}], "keys": {"c": 1, "a": 1, "d": 1, "b": 1}, "none": null, "list": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}`)

func eval(source string) (any, error) {
	e, err := expr.Compile(source)
	if err != nil {
		return nil, err
	}
	return e.EvalWithin(expr.Vars(nil).With("args", args), work.New("it", work.MaxSteps/10, work.MaxMemory/10))
}

var exact = map[string]string{
	`0.1 + 0.2`:                                           `0.3`,
	`0.1 + 0.2 == 0.3`:                                    `true`,
	`args.price * 100`:                                    `1999`,
	`-args.price - -0.01`:                                 `-19.98`,
	`7 / 2`:                                               `3.5`,
	`args.id % 10`:                                        `3`,
	`args.id == 9007199254740992`:                         `false`,
	`args.id == 9007199254740993.0`:                       `true`,
	`args.id > 9007199254740992.5`:                        `true`,
	`args.big + 1`:                                        `123456789012345678901234567891`,
	`9223372036854775807 + 1`:                             `9223372036854775808`,
	`["é", -0.10000000000000000000001][1]`:                `-0.10000000000000000000001`,
	"1 +\n  0.10000000000000000000001":                    `1.10000000000000000000001`,
	`args.five == 5 && args.five in [5]`:                  `true`,
	`args.price in [1, 19.990]`:                           `true`,
	`args.rows == [{"n": 0.10}, {"n": 0.2}]`:              `true`,
	`args.five == "5"`:                                    `false`,
	`decimal(args.text) * 2`:                              `25`,
	`double(args.id)`:                                     `9007199254740993`,
	`sum(args.rows.map(r, r.n))`:                          `0.3`,
	`[round(2.675, 2), round(-2.5, 0)]`:                   `[2.68,-3]`,
	`[fixed(5, 2), fixed(-0.001, 2)]`:                     `["5.00","0.00"]`,
	`[string(args.price), int(args.price)]`:               `["19.99",19]`,
	`args.keys.map(k, k).join("")`:                        `"abcd"`,
	`args.list.filter(n, n > 7.5) + [1]`:                  `[8,9,1]`,
	`args.none == null && !has(args.nothing)`:             `true`,
	`timestamp("2030-01-01T00:00:00Z") + duration("36h")`: `"2030-01-02T12:00:00Z"`,
	`duration("90m")`:                                     `"1h30m0s"`,
}

func TestNumbersAreExact(t *testing.T) {
	for source, want := range exact {
		if got, err := eval(source); err != nil || value.Text(got) != want {
			t.Errorf("%s gives %s, want %s: %v", source, value.Text(got), want, err)
		}
	}
}

func TestDoubtIsAnError(t *testing.T) {
	for source, want := range map[string]string{
		`args.text > 5`:           "decimal(x)",
		`args.text + 1`:           "decimal(x)",
		`args.none < 1`:           "cannot compare",
		`args.nothing == 1`:       "no such key",
		`other`:                   "other",
		`1 / 0`:                   "division by zero",
		`decimal("1e3")`:          "not a number",
		`double("NaN")`:           "not a number",
		`sum([1, "2"])`:           "cannot compute",
		`{1: 2}`:                  "keys must be strings",
		`b"a"`:                    "not a JSON value",
		`nothing(1)`:              "undeclared",
		`1e300*1e300*1e300*1e300`: "at most 1000 digits",
		strings.Repeat("args.list.all(x, ", 7) + "true" + strings.Repeat(")", 7): "work limit",
		`["0123456789"]` + strings.Repeat(".map(s, s+s+s+s)", 15) + ".size()":    "memory limit",
		`[args.list]` + strings.Repeat(".map(l, [l,l,l,l,l,l,l,l])", 8):          "limit of",
		strings.Repeat("(", 200) + "1" + strings.Repeat(")", 200):                "recursion",
		`"` + strings.Repeat("a", expr.MaxLength) + `"`:                          "size exceeds",
	} {
		if got, err := eval(source); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80s gives %s and %.300v, want %s", source, value.Brief(got), err, want)
		}
	}
	e, _ := expr.Compile("args.text")
	if holds, err := e.Holds(expr.Vars(nil).With("args", args)); holds || err == nil {
		t.Error("text passes for a condition")
	}
}

func TestTemplatesCarryOrigins(t *testing.T) {
	erp := parsed(`{"rows": [{"iban": "DE1", "name": "${{ 1 + 1 }}", "limit": 5.10}]}`)
	scope := expr.Scope{Author: origin.Of(origin.Person, 1), Values: map[string]origin.Value{
		"erp":   {V: erp, Label: origin.OfResult(2, origin.Of(origin.External, 2), erp, []value.Field{"rows[].iban", "rows[].limit"})},
		"guess": {V: value.Number("0"), Label: &origin.Label{Own: origin.Of(origin.Model, 3)}},
	}}
	for _, c := range []struct{ template, want, from string }{
		{`plain`, `"plain"`, "person"},
		{`${{ 1 + 1 }}`, `2`, "person"},
		{`${{ erp.rows[0].iban }}`, `"DE1"`, "trusted"},
		{`${{ erp["rows"][0]["limit"] }}`, `5.10`, "trusted"},
		{`${{ erp.rows[0].name }}`, `"${{ 1 + 1 }}"`, "external"},
		{`${{ erp.rows[0].limit + guess }}`, `5.10`, "trusted model"},
		{`${{ erp.rows[guess].iban }}`, `"DE1"`, "trusted model external"},
		{`${{ erp.rows.map(r, r.iban)[0] }}`, `"DE1"`, "trusted external"},
		{`${{ [guess].map(guess, guess)[0] }}`, `0`, "model"},
		{`${{ guess == 0 ? erp.rows[0].iban : "" }}`, `"DE1"`, "trusted model"},
		{`${{ has(erp.rows[0].iban) }}`, `true`, "trusted"},
		{`to ${{ erp.rows[0].iban }}, ${{ guess }}`, `"to DE1, 0"`, "person trusted model"},
		{`${{ {"a": {"b": "}}"}}.a.b }}}`, `"}}}"`, "person"},
	} {
		template, err := expr.NewTemplate(c.template)
		if err != nil {
			t.Fatal(err)
		}
		got, err := template.Fill(scope)
		if from := strings.Join(got.Label.All().Classes(), " "); err != nil || value.Text(got.V) != c.want || from != c.from {
			t.Errorf("%s gives %s from %s, want %s from %s: %v", c.template, value.Text(got.V), from, c.want, c.from, err)
		}
	}
	template, _ := expr.NewTemplate(parsed(`{"row": "${{ erp.rows[0] }}", "more": ["${{ guess }}", 1]}`))
	filled, _ := template.Fill(scope)
	for want, path := range map[string][]any{"trusted": {"row", "iban"}, "external": {"row", "name"}, "model": {"more", 0}, "person": {"more", 1}} {
		if part, _ := filled.At(path); strings.Join(part.Label.All().Classes(), " ") != want {
			t.Errorf("%v comes from %v, want %s", path, part.Label.All().Classes(), want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for source := range exact {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		v, err := eval(source)
		if err != nil {
			return
		}
		if again, _ := eval(source); !value.Equal(v, again) {
			t.Fatalf("%s gives %s, then %s", source, value.Text(v), value.Text(again))
		}
		if _, err := value.Encode(v); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzSplit(f *testing.F) {
	for _, text := range []string{"", "a ${{ b }} c", `${{ "}}" }}`, "${{ {'a': {}} }}", "${{", `${{ '\`, "${{}}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts, err := expr.Split(text)
		joined := ""
		for _, part := range parts {
			if joined += part.Text; part.Expr != nil {
				joined += "${{" + part.Expr.String() + "}}"
			}
		}
		if err == nil && strings.Join(strings.Fields(joined), "") != strings.Join(strings.Fields(text), "") {
			t.Fatalf("%q is split into %q", text, joined)
		}
	})
}
