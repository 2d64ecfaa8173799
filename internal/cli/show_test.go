package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/grant"
	"behest/internal/record/act"
)

func TestALargeRunFitsAScreenful(t *testing.T) {
	long := strings.Repeat("long\n", 2000)
	r := report.Run{
		File: "/task.yaml", Note: long, Output: long, Calls: 100_000, EndedAt: time.Now(), Unconfined: true,
		Error:   &act.Fault{Step: "pay", Message: "the bank refused " + long},
		Sandbox: &act.Sandbox{Write: []string{"/shop"}},
		Budget:  []report.Meter{{Meter: "EUR", Spent: "12", Max: "50"}, {Meter: "unused", Spent: "0"}},
	}
	r.Run = "run_a"
	r.State = "failed"
	r.Purpose = long
	for i := range 500 {
		name := fmt.Sprint("n", i)
		r.Requests = append(r.Requests, report.Request{ID: "req_" + name, Args: map[string]any{"text": long}})
		r.Permits = append(r.Permits, report.Permit{Name: name, State: grant.Active})
		r.Waits = append(r.Waits, report.Wait{Step: name, Signal: "go"})
		r.Children = append(r.Children, report.Child{Run: name, State: "done"})
		r.Recent = append(r.Recent, report.Call{Effect: name, State: "done"})
	}
	r.Permits[400].State = grant.Suspended
	r.Recent[3].State = "in_doubt"
	r.Children[77].State = "failed"

	var out strings.Builder
	(&app{out: &out}).printRunInBrief(r, "3 edited")
	if lines := strings.Count(out.String(), "\n"); lines > screenful {
		t.Errorf("it has %d lines:\n%s", lines, out.String())
	}
	rest := out.String()
	for _, want := range []string{"failed", "pay: the bank refused", "req_n0", "3 edited", "12 of 50 EUR\n",
		"n3  in_doubt", "n77 is failed", "n400: suspended"} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, out.String())
		}
		rest = after
	}
}
