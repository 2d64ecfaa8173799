//go:build linux

package main

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// lookAfter is how old a doubt is before a person looks it up, so that a request on its way has reached the witness.
const lookAfter = time.Second

// person answers every request of an honest run until ctx ends:
// approvals by the dice, and doubts truthfully from the witness's journal.
func (t *torture) person(ctx context.Context, name string) {
	var answering sync.WaitGroup
	defer answering.Wait()
	var inHand sync.Map
	for pause(ctx, 400*time.Millisecond) {
		t.resumeSetAside(ctx, name)
		for _, r := range t.untilAnswered(ctx, t.tokens[name], "GET /v1/requests", nil).Array() {
			id := r.Get("id").Str
			if r.Get("kind").Str == "notice" && strings.Contains(r.Raw, "set aside") {
				continue // To resume its run closes it.
			}
			if strings.HasPrefix(r.Get("issuer").Str, dishonestName) {
				continue
			}
			if r.Get("kind").Str == "in_doubt" && time.Since(r.Get("opened_at").Time()) < lookAfter {
				continue
			}
			_, taken := inHand.LoadOrStore(id, true)
			if taken {
				continue
			}
			answering.Go(func() {
				t.answer(ctx, name, r)
				inHand.Delete(id)
			})
		}
	}
}

// resumeSetAside resumes the runs that were blamed for the harness's kills.
func (t *torture) resumeSetAside(ctx context.Context, name string) {
	for _, run := range t.untilAnswered(ctx, t.tokens[name], "GET /v1/runs?stuck=true", nil).Array() {
		if !run.Get("set_aside").Bool() {
			continue
		}
		got := t.try(ctx, t.tokens[name], "POST /v1/runs/"+run.Get("run").Str+"/resume", object{})
		if got.status == http.StatusOK {
			t.counts.add(resumptions)
		}
	}
}

func (t *torture) answer(ctx context.Context, name string, r gjson.Result) {
	id, ref := r.Get("id").Str, r.Get("args.ref").Str
	d := roll(t.seed, name, ref, r.Get("kind").Str)
	// say reports whether the answer was turned down: the request has closed, or its call may not be sent again.
	say := func(verb, state string, body object, count counted) bool {
		got := t.try(ctx, t.tokens[name], "POST /v1/requests/"+id+"/"+verb, body)
		if got.status == http.StatusOK {
			t.acks.add(ack{What: answered, Run: r.Get("run").Str, Request: id, By: name, State: state})
			t.counts.add(count)
		}
		return got.status == http.StatusConflict && got.answered()
	}
	choose := func(choice string) bool { return say("answer", choice, object{"value": choice}, settledDoubts) }
	kind := r.Get("kind").Str
	receipt := t.witness.receipt(ref)
	switch {
	case kind == "approval" && d.percent(20):
		say("deny", "deny", object{}, refusals)
	case kind == "approval":
		say("approve", "approve", object{}, approvals)
	case kind == "in_doubt" && receipt != 0:
		say("answer", "happened", object{"value": "happened", "result": payment{receipt}}, settledDoubts)
	case kind == "in_doubt":
		// A declined payment would be in doubt again after each retry.
		if r.Get("op").Str != "bank.charge" && !d.percent(50) {
			turnedDown := choose("retry")
			if !turnedDown {
				return
			}
		}
		choose("not-happened")
	case kind == "question" && r.Get(`choices.#(=="retry")`).Exists(): // A compensation did not happen.
		choose("retry")
	default:
		t.findings.add(strange, "a person was asked %s", r.Raw)
	}
}
