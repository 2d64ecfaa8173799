package expr_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

func repeated(v any, n int) []any {
	list := make([]any, n)
	for i := range list {
		list[i] = v
	}
	return list
}

// hostile gives variables that together are about as large as the arguments of a few calls.
func hostile() expr.Vars {
	keys := map[string]any{}
	for i := range 20_000 {
		keys[fmt.Sprint("key", i)] = nil
	}
	all := map[string]any{
		"text":  strings.Repeat("a", 500_000),
		"other": strings.Repeat("a", 500_000),
		"half":  strings.Repeat("a", 250_000) + "b",
		"zeros": repeated(value.Number("0"), 100_000),
		"wide":  repeated(value.Number("1e1000"), 100_000),
		"long":  value.Number("0." + strings.Repeat("7", 998)),
		"keys":  keys,
	}
	return func(name string) (any, bool) {
		v, found := all[name]
		return v, found
	}
}

var costly = []string{
	`text.replace("", text)`,
	`text.split("").join(text)`,
	`zeros.map(i, text).join()`,
	`"%s".format([zeros.map(i, text)])`,
	`dyn([zeros.map(i, text)]).join()`,
	`decimal(zeros.map(i, text))`,
	`zeros.map(i, text)`,
	`zeros.map(i, zeros)`,
	`zeros.map(i, keys)`,
	`zeros.map(i, text + text).size()`,
	`zeros.map(i, zeros + zeros).size()`,
	`zeros.map(i, text.split("")).size()`,
	`zeros.map(i, bytes(text)).size()`,
	`zeros.map(i, text.upperAscii()).size()`,
	`zeros.map(i, strings.quote(text)).size()`,
	`zeros.map(i, zeros.map(j, {"a": j})).size()`,
	`zeros.map(i, text) == zeros.map(i, other)`,
	`zeros.all(i, keys == keys)`,
	`zeros.all(i, !(1 in zeros))`,
	`zeros.all(i, zeros.all(j, true))`,
	`zeros.all(i, keys.exists(k, true))`,
	`zeros.all(i, keys[text] == 1 || true)`,
	`zeros.all(i, size({text: 1}) == 1)`,
	`zeros.all(i, size(text) > 0)`,
	`zeros.all(i, text.charAt(0) == "a")`,
	`zeros.all(i, int(text) == 1 || true)`,
	`zeros.all(i, long / long * long > 0)`,
	`zeros.all(i, zeros.all(j, timestamp(0).getHours("Europe/Paris") >= 0))`,
	`text.indexOf(half)`,
	`text.matches("(.*a){1000}b")`,
	`text.matches("(.*a){1000}b") || true`,
	`zeros.all(i, !"".matches(half))`,
	`sum(wide)`,
	`wide.all(n, true)`,
	`dyn(wide)`,
}

// allocated gives the bytes that f allocates.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// evalCharged evaluates with a small budget, and fails the test if that allocates more than it was charged.
// Garbage is paid for in steps: none of them makes more than a few words of it.
func evalCharged(t *testing.T, e *expr.Expr, vars expr.Vars) (err error) {
	t.Helper()
	const bytesPerStep, slack = 32, 1 << 20
	budget := work.New("it", work.MaxSteps/20, work.MaxMemory/8)
	took := allocated(func() { _, err = e.EvalWithin(vars, budget) })
	if steps, memory := budget.Spent(); took > memory+steps*bytesPerStep+slack {
		t.Errorf("%s took %d bytes, and was charged %d and %d steps", e, took, memory, steps)
	}
	return err
}

func TestWhatIsCostlyIsStoppedBeforeItIsDone(t *testing.T) {
	vars := hostile()
	for _, source := range costly {
		e, err := expr.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		if err := evalCharged(t, e, vars); !errors.Is(err, work.ErrLimit) {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestNoExpressionAllocatesMoreThanItIsCharged(t *testing.T) {
	atoms := strings.Fields(`text half zeros wide long keys "" "a" "%s%x" 1 1000`)
	forms := strings.Fields(`(X+X) (X*X) (X==X) [X,X] {X:X} (X)[X] (X).map(i,X) (X).filter(i,X!=i) (X).replace(X,X) (X).split(X)
		(X).join(X) (X).format([X,X]) (X).substring(X) (X).reverse() (X).trim() (X).lastIndexOf(X) (X).matches(X) string(X) bytes(X)
		decimal(X) duration(X) timestamp(X) bool(X) fixed(X,2) sum(X) strings.quote(X)`)
	random := rand.New(rand.NewPCG(1, 2))
	var generate func(depth int) string
	generate = func(depth int) string {
		if depth == 0 {
			return atoms[random.IntN(len(atoms))]
		}
		source := forms[random.IntN(len(forms))]
		for strings.Contains(source, "X") {
			source = strings.Replace(source, "X", "dyn("+generate(random.IntN(depth))+")", 1)
		}
		return source
	}
	vars := hostile()
	for range 200 {
		if e, err := expr.Compile(generate(3)); err == nil {
			_ = evalCharged(t, e, vars)
		}
	}
}

func FuzzAllocation(f *testing.F) {
	f.Add(costly[0])
	vars := hostile()
	f.Fuzz(func(t *testing.T, source string) {
		if e, err := expr.Compile(source); err == nil {
			_ = evalCharged(t, e, vars)
		}
	})
}

func table(rows int) expr.Vars {
	list := make([]any, rows)
	for i := range list {
		list[i] = map[string]any{
			"id":     value.Number(fmt.Sprint(i)),
			"email":  fmt.Sprintf("person%d@example.com", i),
			"status": "open",
			"amount": "1234.50",
			"due":    "2031-01-31T17:00:00Z",
		}
	}
	return expr.Vars(nil).With("rows", list)
}

var honest = []string{
	`rows.filter(r, r.status in ["open", "late"] && r.id >= 0)`,
	`sum(rows.filter(r, r.status == "open").map(r, decimal(r.amount) * 1.19))`,
	`rows.map(r, {"id": r.id, "to": r.email.lowerAscii(), "total": fixed(decimal(r.amount), 2)})`,
	`rows.map(r, {"a": r.id, "b": r.id, "c": r.id, "d": r.id, "e": r.id, "f": r.due, "g": r.due, "h": r.due, "i": 1, "j": 2}).size()`,
	`rows.map(r, r.email + "," + string(r.id)).join("\n")`,
	`rows.all(r, r.email.matches("^[a-z0-9.]{1,64}@[a-z.]+$") && timestamp(r.due) > timestamp(0))`,
}

func TestHonestWorkOverAHundredThousandRowsFitsAndIsLinear(t *testing.T) {
	small, large := table(10_000), table(100_000)
	for _, source := range honest {
		e, err := expr.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		less := allocated(func() { _, _ = e.Eval(small) })
		more := allocated(func() { _, err = e.Eval(large) })
		if err != nil || more > 13*less {
			t.Errorf("%s takes %d bytes for a tenth of the rows, and %d for all: %v", source, less, more, err)
		}
	}
}

func TestReadingOneRowCostsTheSameInATableOfAnySize(t *testing.T) {
	e, _ := expr.Compile(`rows[size(rows) - 1].status + "!"`)
	small, large := work.Standard("it"), work.Standard("it")
	_, _ = e.EvalWithin(table(10), small)
	v, err := e.EvalWithin(table(10_000), large)
	if a, b := fmt.Sprint(small.Spent()), fmt.Sprint(large.Spent()); v != "open!" || a != b {
		t.Errorf("it gives %v, %v, and costs %s and %s", v, err, a, b)
	}
}

func TestTheLimitOfAResultsSize(t *testing.T) {
	e, _ := expr.Compile(`[text]`)
	text := strings.Repeat("a", expr.MaxResult-len(`[""]`)+1)
	if _, err := e.Eval(expr.Vars(nil).With("text", text[1:])); err != nil {
		t.Error(err)
	}
	if _, err := e.Eval(expr.Vars(nil).With("text", text)); !strings.Contains(fmt.Sprint(err), "limit of 32 MiB") {
		t.Errorf("one byte more: %v", err)
	}
}

func TestTheLimitOfATemplatesSize(t *testing.T) {
	const copies = 16
	template, _ := expr.NewTemplate(repeated("${{ text }}", copies))
	text := strings.Repeat("a", expr.MaxFilled/copies-len(`""`)+1)
	fill := func(text string) error {
		_, err := template.Fill(expr.Scope{Values: map[string]origin.Value{"text": {V: text}}})
		return err
	}
	if err := fill(text[1:]); err != nil {
		t.Error(err)
	}
	if err := fill(text); !strings.Contains(fmt.Sprint(err), "limit of 64 MiB") {
		t.Errorf("one byte more in each: %v", err)
	}
}

func TestTheLimitOfATemplatesMemory(t *testing.T) {
	rows := repeated(map[string]any{"a": nil}, 1000)
	fill := func(copies int) error {
		template, _ := expr.NewTemplate(repeated("${{ rows }}", copies))
		_, err := template.Fill(expr.Scope{Values: map[string]origin.Value{"rows": {V: rows}}})
		return err
	}
	within := 256 << 20 / value.Footprint(rows)
	if err := fill(within); err != nil {
		t.Error(err)
	}
	if err := fill(within + 1); !strings.Contains(fmt.Sprint(err), "limit of 256 MiB of memory") {
		t.Errorf("one copy more: %v", err)
	}
}

func TestALimitIsNotTakenForAMissingValue(t *testing.T) {
	template, _ := expr.NewTemplate(`${{ text.replace("", text) }}`)
	_, err := template.Fill(expr.Scope{
		Values:  map[string]origin.Value{"text": {V: strings.Repeat("a", 100_000)}},
		Missing: func(expr.Ref) bool { return true },
	})
	if !errors.Is(err, work.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func benchmark(b *testing.B, sources []string, vars expr.Vars) {
	for _, source := range sources {
		b.Run(source, func(b *testing.B) {
			e, _ := expr.Compile(source)
			b.ReportAllocs()
			for b.Loop() {
				budget := expr.NewBudget()
				_, _ = e.EvalWithin(vars, budget)
				steps, memory := budget.Spent()
				b.ReportMetric(float64(steps)/1e6, "Msteps")
				b.ReportMetric(float64(memory>>20), "MiB-charged")
			}
		})
	}
}

func BenchmarkTheWorstExpressions(b *testing.B) { benchmark(b, costly, hostile()) }

func BenchmarkAHundredThousandRows(b *testing.B) { benchmark(b, honest, table(100_000)) }
