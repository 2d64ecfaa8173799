package query_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"behest/internal/door/mcp/query"
	"behest/internal/kernel/value"
)

const orders = `{"orders":[{"id":9007199254740993,"total":10.10,"tags":["new"]},{"id":2,"total":200,"tags":[]},{"id":3,"total":300,"tags":["new"]}],"note":"a\nb"}`

func parse(t testing.TB, text string) any {
	v, err := value.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func ask(args, v any, room int) (map[string]any, error) {
	q, err := query.Parse(args)
	if err != nil {
		return nil, err
	}
	return q.Run(v, room)
}

var answers = []struct{ args, from, want string }{
	{`"limit":1`, orders, `{"matched":3,"more":true,"rows":[{"id":9007199254740993,"tags":["new"],"total":10.10}]}`},
	{`"limit":9,"where":"row.total > 100","select":"row.id"`, orders, `{"matched":2,"more":false,"rows":[2,3]}`},
	{`"limit":1,"offset":1,"select":"index"`, orders, `{"matched":3,"more":true,"rows":[1]}`},
	{`"limit":1,"offset":7`, orders, `{"matched":3,"more":false,"rows":[]}`},
	{`"limit":9,"where":"row.tags.exists(t, t == 'new')","select":"index"`, orders, `{"matched":2,"more":false,"rows":[0,2]}`},
	{`"limit":9,"field":"orders[].total"`, orders, `{"matched":3,"more":false,"rows":[10.10,200,300]}`},
	{`"limit":9,"field":"note"`, orders, `{"matched":2,"more":false,"rows":["a\n","b"]}`},
	{`"limit":9,"select":"size(row)"`, `{"text":"` + strings.Repeat("é", 1001) + `"}`, `{"matched":2,"more":false,"rows":[1000,1]}`},
	{`"limit":9`, `{"a":[1],"b":[2]}`, `{"matched":1,"more":false,"rows":[{"a":[1],"b":[2]}]}`},
	{`"limit":9`, `["${{ 1 + 1 }}"]`, `{"matched":1,"more":false,"rows":["${{ 1 + 1 }}"]}`},
	{`"limit":9,"where":"row.absent","cost_only":true`, orders, `{"max_cost":2000000,"rows":3}`},
}

func TestAQueryGivesRowsAndSaysWhatIsLeft(t *testing.T) {
	for _, c := range answers {
		got, err := ask(parse(t, `{"from":"x",`+c.args+`}`), parse(t, c.from), query.MaxAnswer)
		if delete(got, "cost"); err != nil || value.Text(got) != c.want {
			t.Errorf("%s\n got %s, %v\nwant %s", c.args, value.Text(got), err, c.want)
		}
	}
}

var refusals = map[string]string{
	`{"from":"x"}`:                                                          "limit",
	`{"from":"x","limit":1001}`:                                             "limit",
	`{"from":"x","limit":1,"Where":"true"}`:                                 "Where",
	`{"limit":1}`:                                                           "one of from and memory",
	`{"from":"x","memory":{"op":"get"},"limit":1}`:                          "one of from and memory",
	`{"memory":{"op":"drop"},"limit":1}`:                                    "op",
	`{"from":"x","limit":1,"field":"a..b"}`:                                 "field must be like",
	`{"from":"x","limit":1,"field":"absent"}`:                               "it is an object with 2 fields",
	`{"from":"x","limit":1,"where":"row.total >"}`:                          "is not an expression",
	`{"from":"x","limit":1,"where":"input.secret == 1"}`:                    `no variable "input"`,
	`{"from":"x","limit":1,"where":"row.total"}`:                            "neither true nor false",
	`{"from":"x","limit":1,"where":"row.absent == 1"}`:                      "row 0",
	`{"from":"x","limit":1,"select":"row.absent"}`:                          "row 0",
	`{"from":"x","limit":1,"select":"'a'.replace //\n ('a', 'b')"}`:         "no replace",
	`{"from":"x","limit":1,"select":"row.tags.map(a, row.tags.map(b, b))"}`: "one loop",
	`{"from":"x","limit":3}`:                                                "only 2 of these rows fit",
}

func TestAQueryIsRefusedRatherThanCutShort(t *testing.T) {
	for args, cause := range refusals {
		if got, err := ask(parse(t, args), parse(t, orders), 100); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v, %v; want an error with %q", args, got, err, cause)
		}
	}
}

func TestAQueryThatCostsTooMuchIsRefused(t *testing.T) {
	rows := parse(t, "["+strings.Repeat("1,", 20_000)+"1]")
	_, err := ask(parse(t, `{"from":"x","limit":1,"where":"`+strings.Repeat("row > 1 || ", 40)+`false"}`), rows, query.MaxAnswer)
	if err == nil || !strings.Contains(err.Error(), "costs more than") {
		t.Errorf("got %v", err)
	}
}

func TestASelectionIsMeasuredBeforeItIsWrittenOut(t *testing.T) {
	const text, copies = 42_000, 100
	rows := []any{map[string]any{"text": strings.Repeat("x", text), "list": make([]any, copies)}}
	// The first expression of a process also builds CEL's environment, so parsing is not measured.
	q, err := query.Parse(parse(t, `{"from":"x","limit":1,"select":"row.list.map(i, row)"}`))
	if err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = q.Run(rows, query.MaxAnswer)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(err), "rows fit") || used > text*copies/4 {
		t.Errorf("it took %d MB to give %v", used>>20, err)
	}
}

func TestAQueryOfMemoryIsOneCall(t *testing.T) {
	q, err := query.Parse(parse(t, `{"memory":{"op":"search","space":"notes"},"limit":5}`))
	if err != nil {
		t.Fatal(err)
	}
	if op, args := q.Call(); op != "memory.search" || value.Text(args) != `{"limit":100,"space":"notes"}` {
		t.Errorf("it calls %s with %v", op, args)
	}
	if got, _ := q.Run(parse(t, `{"items":[1],"more":true}`), 100); got["more"] != true {
		t.Errorf("memory had more, and the answer is %v", got)
	}
}

func TestAnOutlineQuotesNoValue(t *testing.T) {
	const want = "an object with 2 fields: note (a text of 3 bytes), orders (a list of 3, the first an object with 3 fields: id, tags, total)"
	if got := query.Outline(parse(t, orders)); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzQuery(f *testing.F) {
	for _, c := range answers {
		f.Add(`{"from":"x",`+c.args+`}`, c.from)
	}
	for args := range refusals {
		f.Add(args, orders)
	}
	f.Add(`{"memory":{"op":"search"},"limit":1}`, `{"items":[1,2],"more":true}`)
	f.Fuzz(func(t *testing.T, argsText, fromText string) {
		const room = 200
		args, _ := value.Parse([]byte(argsText))
		from, _ := value.Parse([]byte(fromText))
		q, err := query.Parse(args)
		if err != nil {
			return
		}
		if q.Memory != nil {
			if op, _ := q.Call(); !strings.HasPrefix(op, "memory.") {
				t.Fatalf("it calls %s", op)
			}
		}
		before := value.Text(from)
		got, err := q.Run(from, room)
		rows, _ := got["rows"].([]any)
		switch _, unreadable := value.Parse([]byte(value.Text(got))); {
		case value.Text(from) != before:
			t.Fatalf("the value became %s", value.Text(from))
		case err == nil && unreadable != nil && !strings.Contains(unreadable.Error(), "deep"):
			t.Fatalf("the answer cannot be read back: %v", unreadable)
		case len(rows) > q.Limit || len(value.Text(rows)) > room+len(rows)+len("null"):
			t.Fatalf("the answer is past its bounds: %s", value.Text(got))
		}
	})
}

func TestALoopOverALargeRowIsRefusedBeforeItRuns(t *testing.T) {
	rows := []any{map[string]any{"list": make([]any, 50_000)}}
	_, err := ask(parse(t, `{"from":"x","limit":1,"where":"row.list.all(i, row == row)"}`), rows, query.MaxAnswer)
	if !strings.Contains(fmt.Sprint(err), "costs more than") {
		t.Errorf("got %v", err)
	}
}
