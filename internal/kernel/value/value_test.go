package value

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
)

func parsed(t *testing.T, text string) any {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

var ambiguous = []string{
	``, ` `, `{"a":1,"a":2}`, `{"a":1,"\u0061":2}`, `[{"b":{"a":1,"a":1}}]`, "\"\xff\"", `"\ud800"`, `1 2`, `{}x`, `[1,]`, `[1`, `{"a"`, `{"a":`, `]`,
	`NaN`, `Infinity`, `01`, `+1`, `.5`, `1e1001`, `1e-1001`, `1e99999999999`, strings.Repeat("9", MaxDigits+1), nested(MaxDepth + 1),
}

func TestParseRefusesWhatParsersReadDifferently(t *testing.T) {
	for _, text := range ambiguous {
		if v, err := Parse([]byte(text)); err == nil {
			t.Errorf("%.40q is read as %s", text, Brief(v))
		}
	}
}

var exactly = []string{`9007199254740993`, `1e400`, `-0`, `0.10`, `{"a":[null,true,"<&>é"],"b":{}}`, nested(MaxDepth)}

func TestValuesAreWrittenAsTheyWereRead(t *testing.T) {
	for _, text := range exactly {
		var stored any
		if err := Decode([]byte(Text(parsed(t, text))), &stored); err != nil || Text(stored) != text {
			t.Errorf("%s becomes %s: %v", text, Text(stored), err)
		}
	}
}

func TestEqualAndKeyAgree(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{`5`, `5.00`, true}, {`500`, `5e2`, true}, {`-0`, `0`, true}, {`0e9`, `0.0`, true}, {`1e400`, `10e399`, true},
		{`{"a":[1],"b":2}`, `{"b":2.0,"a":[1.0]}`, true},
		{`5`, `"5"`, false}, {`5`, `-5`, false}, {`9007199254740993`, `9007199254740992`, false}, {`1e400`, `1e401`, false}, {`1e-400`, `0`, false},
		{`null`, `false`, false}, {`[]`, `{}`, false}, {`""`, `{}`, false}, {`["a","b"]`, `["as1:b"]`, false}, {`[1,2]`, `[12]`, false}, {`{"a":null}`, `{"b":null}`, false},
	} {
		a, b := parsed(t, c.a), parsed(t, c.b)
		if Equal(a, b) != c.equal || Equal(b, a) != c.equal || (Key(a) == Key(b)) != c.equal {
			t.Errorf("%s and %s: want equal %v", c.a, c.b, c.equal)
		}
	}
}

func TestOnlyPlainTextIsADecimal(t *testing.T) {
	for text, want := range map[string]bool{
		"12.50": true, "-3": true, "0.5": true, "123456789012345678901234567890.5": true,
		"": false, "-": false, "1e3": false, "+1": false, "1 0": false, "1,000": false, "010": false, "0x10": false, ".5": false, "5.": false, "NaN": false, "١٢": false,
	} {
		if d, ok := AsDecimal(text); ok != want || ok && d.String() != text {
			t.Errorf("%q gives %s, %v", text, d, ok)
		}
	}
}

func TestFieldVisitsValuesWithTheirRows(t *testing.T) {
	v := parsed(t, `{"rows": [{"id": 1, "tags": ["a"]}, {"no": 2}, 3], "bank": {"iban": "DE1"}}`)
	for field, want := range map[Field]string{
		"rows[].id": `[1,{"id":1,"tags":["a"]}]`, "rows[].tags[]": `["a",{"id":1,"tags":["a"]}]`, "bank.iban": `["DE1",` + Text(v) + `]`,
		"rows.id": `null`, "bank[]": `null`, "[]": `null`,
	} {
		var got []any
		if field.Visit(v, func(found, row any) { got = append(got, found, row) }); !field.Valid() || Text(got) != want {
			t.Errorf("%s gives %s, want %s", field, Text(got), want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range append(exactly, ambiguous...) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Parse(data)
		if err != nil {
			return
		}
		var other any
		if err := Decode(data, &other); err != nil || !Equal(v, other) || !Equal(v, parsed(t, Text(v))) {
			t.Fatalf("%q is %s here, and %s to encoding/json: %v", data, Text(v), Text(other), err)
		}
	})
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"0", "-0", "0e5", "-12.50", "999999999999999999", "9223372036854775808", "1e400", "1e-400", "NaN", "inf", "1e", ".-5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDecimal(text)
		if err != nil {
			return
		}
		want, ok := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(d.String())
		if !ok || !json.Valid([]byte(d.String())) || got.Cmp(want) != 0 {
			t.Fatalf("%q is read as %s", text, d)
		}
		if n, fits := d.Int64(); fits != (want.IsInt() && want.Num().IsInt64()) || fits && n != want.Num().Int64() {
			t.Fatalf("%q is the integer %d, %v", text, n, fits)
		}
	})
}
