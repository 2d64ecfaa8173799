//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// The people. Two owners race to answer each request, and the clerk's role has a budget.
const (
	operator = "torture-operator"
	deputy   = "torture-deputy"
	clerk    = "torture-clerk"
)

// load starts runs until ctx ends, and sees them to their ends until following does.
func (t *torture) load(ctx, following context.Context, runs *sync.WaitGroup) {
	// Each stream drives one run at a time, and leaves only so many waiting for a person or a timer.
	stream := func(name string, most int, drive func(ctx context.Context, d dice, ref string) (run string)) {
		runs.Go(func() {
			places := make(chan struct{}, most)
			for n := 0; ctx.Err() == nil; n++ {
				select {
				case places <- struct{}{}:
				case <-ctx.Done():
					return
				}
				ref := fmt.Sprint(name, n)
				run := drive(following, roll(t.seed, ref), ref)
				runs.Go(func() {
					t.follow(following, run)
					<-places
				})
			}
		})
	}
	stream("a", 8, t.agent)
	stream("b", 8, t.agent)
	stream("w", 4, t.workflow)
}

// issue gives a reply with no run if that failed.
func (t *torture) issue(ctx context.Context, by, ref, task string, input object) reply {
	body := object{"file": "/" + task, "text": file(task), "key": ref, "input": input, "agent": len(input) == 0}
	r := t.untilAnswered(ctx, t.tokens[by], "POST /v1/runs", body)
	if r.status == http.StatusOK {
		t.acks.add(ack{What: issued, Run: r.Get("run").Str, Ref: ref, By: by, Workflow: len(input) > 0})
	} else if r.status != 0 {
		t.findings.add(strange, "%s could not be issued: %s", ref, r.Raw)
	}
	return r
}

// revoke ends a grant, or its permit for one operation. It reports whether that was acknowledged.
func (t *torture) revoke(ctx context.Context, run, permit string) bool {
	told := ack{What: revoked, Run: run}
	body := object{}
	if permit != "" {
		told.Op = opOf(permit)
		body["permits"] = []string{permit}
	}
	got := t.untilAnswered(ctx, t.tokens[operator], "POST /v1/runs/"+run+"/revoke", body)
	if got.status != http.StatusOK {
		return false
	}
	t.acks.add(told)
	t.counts.add(revocations)
	return true
}

// follow waits for a run to end. It finishes an agent's only once all its calls have settled,
// since the end of a run would hide one that is stuck.
func (t *torture) follow(ctx context.Context, run string) {
	for run != "" && pause(ctx, 700*time.Millisecond) {
		shown := t.untilAnswered(ctx, t.tokens[operator], "GET /v1/runs/"+run, nil)
		pending := slices.ContainsFunc(shown.Get("recent").Array(), isPending)
		if shown.status != http.StatusOK {
			return
		}
		if !shown.Get("ended_at").Exists() && !shown.Get("workflow").Bool() && !pending {
			shown = t.try(ctx, t.tokens[operator], "POST /v1/runs/"+run+"/finish", object{})
		}
		if shown.Get("ended_at").Exists() {
			t.acks.add(ack{What: ended, Run: run, State: shown.Get("state").Str})
			if shown.Get(`recent.#(op=="bank.refund")`).Exists() {
				t.counts.add(compensated)
			}
			return
		}
	}
}

// isPending reports whether a call, as a run shows it, has yet to settle.
// A read that verifies is let go while in doubt, and a person is asked about its write.
func isPending(call gjson.Result) bool {
	return !isVerifyingRead(call.Get("op").Str) && slices.Contains([]string{"in_flight", "in_doubt", "waiting"}, call.Get("state").Str)
}

// workflow issues one and signals it. The witness declines the last payment of some, and some are revoked.
func (t *torture) workflow(ctx context.Context, d dice, ref string) string {
	input := object{"ref": ref, "amount": 15 + d.IntN(25), "last": "last"}
	if d.percent(30) {
		input["last"] = declined
	}
	run := t.issue(ctx, operator, ref, "workflow.yaml", input).Get("run").Str
	if run == "" {
		return ""
	}
	t.counts.add(workflows)
	pause(ctx, d.upTo(100*time.Millisecond))
	if d.percent(15) {
		t.revoke(ctx, run, "")
		return run
	}
	got := t.untilAnswered(ctx, t.tokens[operator], "POST /v1/runs/"+run+"/signal", object{"name": "go", "key": ref})
	if got.status == http.StatusOK {
		t.acks.add(ack{What: signalled, Run: run})
	}
	return run
}
