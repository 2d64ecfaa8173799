package constraint

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

type occurrences []*Occurrence

func (s occurrences) Occurrences(*Source, any) ([]*Occurrence, error) { return s, nil }

func TestFrom(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const active, edited, closed = `{"active":true}`, `{"active":true,"limit":9}`, `{"active":false}`
	seen := func(row, marks string) *Occurrence {
		s := &Occurrence{
			Row:     func() any { return decoded[any](row) },
			At:      now,
			Current: !strings.Contains(marks, "replaced"),
			Clean:   !strings.Contains(marks, "after a write"),
		}
		if strings.Contains(marks, "old") {
			s.At = now.Add(-time.Hour - 1)
		}
		return s
	}
	for _, c := range []struct {
		afterWrites bool
		history     occurrences
		want        Result
		says        string // the row handed on, or why there is none
	}{
		{false, occurrences{seen(active, "")}, Fits, active},
		{false, occurrences{seen(active, ""), seen(closed, "")}, Fits, active},
		{false, occurrences{seen(active, "replaced"), seen(edited, "after a write")}, Fits, active},
		{true, occurrences{seen(edited, "after a write")}, Fits, edited},
		{false, nil, Misses, "no such result has it"},
		{false, occurrences{seen(closed, "")}, Misses, "its row fails"},
		{false, occurrences{seen(active, "old")}, Misses, "read it again"},
		{false, occurrences{seen(active, "replaced")}, Misses, "no longer has it"},
		{false, occurrences{seen(active, "after a write")}, Misses, "after this run wrote"},
		{false, occurrences{seen(closed, "replaced"), seen(active, "after a write")}, Misses, "after this run wrote"},
		{false, occurrences{seen(`{}`, "")}, Unclear, "no such key"},
	} {
		f := decoded[*Fields](`{"named": [{"name": "iban", "from": {"op": "erp.list", "field": "[].iban", "where": "row.active"}}]}`)
		f.Named[0].From.Within, f.Named[0].From.AfterWrites = time.Hour, c.afterWrites
		env := &Env{Budget: work.Standard("it"), Now: now, History: c.history, Explain: true}
		got := f.Check(map[string]any{"iban": "DE1"}, nil, env)
		if says := fmt.Sprint(value.Text(env.Rows["iban"]), env.Notes, env.Err); got != c.want || !strings.Contains(says, c.says) {
			t.Errorf("%s %s: %s, want %s", value.Text(c.history), results[got], says, c.says)
		}
	}
}

func TestALinkSourceGivesWholeWebLinks(t *testing.T) {
	for field, want := range map[string]string{
		`"Read https://example.com/a?b=1."`:                   `https://example.com/a?b=1`,
		`"At www.example.com/a, I think"`:                     `www.example.com/a https://www.example.com/a http://www.example.com/a`,
		`"[a](https://example.com/a) <http://example.org|b>"`: `https://example.com/a http://example.org`,
		`"https://example.com/?next=example.org"`:             `https://example.com/?next=example.org`,
		`"Paid 12.50; ask clerk@example.com"`:                 ``,
		`"file:///etc/passwd ftp://example.com javascript:a"`: ``,
		`"https://example.com@other.test example.com/a/../b"`: ``,
		`["https://example.com"]`:                             ``,
	} {
		if got := fmt.Sprint((&Source{Link: true}).Values(decoded[any](field))); got != "["+want+"]" {
			t.Errorf("%s gives %s", field, got)
		}
	}
}
