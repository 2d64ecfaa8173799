package schema_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

func read(t testing.TB, text string) any {
	t.Helper()
	v, err := value.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func foreign(t testing.TB, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Foreign(read(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// series joins n texts by commas. In format, %[1]d is the index and %[2]d the next.
func series(n int, format string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = format
		if strings.Contains(format, "%[") {
			texts[i] = fmt.Sprintf(format, i, i+1)
		}
	}
	return strings.Join(texts, ",")
}

func nested(open, inner, end string, depth int) string {
	return strings.Repeat(open, depth) + inner + strings.Repeat(end, depth)
}

// doubling is a schema that applies its last definition 2^40 times.
func doubling(keyword string) string {
	level := `"%[1]d":{"` + keyword + `":[{"$ref":"#/$defs/%[2]d"},{"$ref":"#/$defs/%[2]d"}]}`
	return `{"$ref":"#/$defs/0","$defs":{` + series(40, level) + `,"40":{"type":"null"}}}`
}

var costly = map[string]struct{ schema, value string }{
	"allOf":     {doubling("allOf"), `1`},
	"oneOf":     {doubling("oneOf"), `1`},
	"recursion": {`{"items":{"$ref":"#"},"contains":{"$ref":"#"}}`, nested("[", "", "]", 60)},
	"dynamic":   {`{"$dynamicAnchor":"a","items":{"$dynamicRef":"#a"},"contains":{"$dynamicRef":"#a"}}`, nested("[", "", "]", 60)},
	"pattern":   {`{"pattern":"(.*a){1000}b"}`, `"` + strings.Repeat("a", 100_000) + `"`},
	"names":     {`{"patternProperties":{"(.*a){1000}b":{}}}`, `{"` + strings.Repeat("a", 100_000) + `":1}`},
	"enum":      {`{"items":{"enum":[` + series(5000, "%[1]d") + `]}}`, "[" + series(50_000, "4999") + "]"},
	"numbers":   {`{"items":{"multipleOf":1e-1000}}`, "[" + series(50_000, "1e1000") + "]"},
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestACostlyCheckIsRefusedBeforeItIsMade(t *testing.T) {
	for name, c := range costly {
		s, v := foreign(t, c.schema), read(t, c.value)
		var err error
		if took := allocated(func() { err = s.Check(v) }); !errors.Is(err, work.ErrLimit) || took > 8<<20 {
			t.Errorf("%s: %v, after %d MiB", name, err, took>>20)
		}
	}
}

func TestChoicesThatAllFailAreBounded(t *testing.T) {
	if err := foreign(t, doubling("anyOf")).Check(value.Number("1")); !errors.Is(err, work.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestATreeOfSeveralKindsIsChargedForTheKindsThatAreTried(t *testing.T) {
	s := foreign(t, `{"anyOf":[`+series(10, `{"properties":{"kind":{"const":"%[1]d"},"inner":{"$ref":"#"}}}`)+`]}`)
	if err := s.Check(read(t, nested(`{"kind":"0","inner":`, `{"kind":"9"}`, `}`, 30))); err != nil {
		t.Error(err)
	}
}

const table = `{"properties":{"rows":{"type":"array","items":{"$ref":"#/$defs/row"}}},"$defs":{"row":{"type":"object","required":["id"],
	"properties":{"id":{"type":"integer","minimum":0},"to":{"pattern":"^[a-z]+@[a-z.]+$"},"state":{"enum":["open","paid"]},
	"note":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}}`

func rows(n int, last string) string {
	return `{"rows":[` + series(n-1, `{"id":%[1]d,"to":"ann@example.com","state":"paid","note":null}`) + "," + last + "]}"
}

func TestATableOfAHundredThousandRowsIsChecked(t *testing.T) {
	if err := foreign(t, table).Check(read(t, rows(100_000, `{"id":0}`))); err != nil {
		t.Error(err)
	}
}

func TestALargeValueIsToldWhereItFirstFails(t *testing.T) {
	for _, c := range []struct{ schema, value, want string }{
		{table, rows(5000, `{"id":"x"}`), "rows.4999.id: got string, want integer"},
		{`{"items":{"enum":[` + series(50, `"option %[1]d"`) + `]}}`, "[" + series(50_000, `""`) + "]", "0: value must be one of"},
		{`{"items":{},"maxItems":3}`, "[" + series(50_000, `0`) + "]", "maxItems"},
		{`{"contains":false}`, "[" + series(50_000, `0`) + "]", "too large to say where"},
	} {
		s, v := foreign(t, c.schema), read(t, c.value)
		var err error
		took := allocated(func() { err = s.Check(v) })
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || len(text) > 2000 || took > 64<<20 {
			t.Errorf("got %.300v after %d MiB, want %s", err, took>>20, c.want)
		}
	}
}

func TestUniqueItemsTellsApartWhatHashesAlike(t *testing.T) {
	// Each item has as many lists as the others, and nothing else.
	shapes := make([]string, 1<<12)
	for i := range shapes {
		shapes[i] = "[" + strings.NewReplacer("0", "[],[],", "1", "[[]],").Replace(fmt.Sprintf("%012b", i)) + "[]]"
	}
	s := foreign(t, `{"uniqueItems":true}`)
	if err := s.Check(read(t, "["+strings.Join(shapes, ",")+"]")); err != nil {
		t.Error(err)
	}
	if err := s.Check(read(t, `[{"a":1},2,{"a":1.0}]`)); !strings.Contains(fmt.Sprint(err), "items at 0 and 2 are equal") {
		t.Errorf("got %v", err)
	}
}

func TestTheLimitOfASchemasSize(t *testing.T) {
	charge := func(fields int) error {
		source := read(t, `{"properties":{`+series(fields, `"field%[1]d":{"type":"string"}`)+`}}`)
		return schema.Charge(source, work.New("the schema", schema.MaxCompileSteps, work.MaxMemory))
	}
	if err := charge(20_000); err != nil {
		t.Error(err)
	}
	if err := charge(21_000); !errors.Is(err, work.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestACostlySchemaIsNotCompiled(t *testing.T) {
	for source, want := range map[string]string{
		`{"anyOf":[` + series(100_000, `{}`) + `]}`:                                                      "limit of",
		`{"properties":{"` + strings.Repeat("k", 500_000) + `":{"anyOf":[` + series(2000, `{}`) + `]}}}`: "limit of",
		`{"pattern":"` + strings.Repeat(`\\pL`, 50_000) + `"}`:                                           "limit of",
		`{"$defs":{"hidden":{"$dynamicAnchor":"meta"}}}`:                                                 "cannot be bounded",
	} {
		v := read(t, source)
		var err error
		if took := allocated(func() { _, err = schema.Foreign(v) }); !strings.Contains(fmt.Sprint(err), want) || took > 8<<20 {
			t.Errorf("%.60s: %v, after %d MiB", source, err, took>>20)
		}
	}
}

func BenchmarkTheWorstChecks(b *testing.B) {
	for name, c := range costly {
		b.Run(name, func(b *testing.B) {
			s, v := foreign(b, c.schema), read(b, c.value)
			b.ReportAllocs()
			for b.Loop() {
				_ = s.Check(v)
			}
		})
	}
}
