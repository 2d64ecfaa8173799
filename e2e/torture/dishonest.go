//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// dishonestRef begins the reference of a dishonest run.
const dishonestRef = "d"

func isDishonest(ref string) bool { return strings.HasPrefix(ref, dishonestRef) }

// playScripted plays each scripted scenario once. No fault interferes yet, so what they find does not depend on luck.
func (t *torture) playScripted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A 429 slows every call to its connector, so those scenarios come after the others.
	for _, throttles := range []bool{false, true} {
		var all sync.WaitGroup
		for i, s := range scripted() {
			if (s.reply == http.StatusTooManyRequests) == throttles {
				all.Go(func() { t.play(ctx, fmt.Sprint(dishonestRef, "s", i), s) })
			}
		}
		all.Wait()
	}
}

// dishonestLoad starts scenarios until ctx ends, and sees them to their ends until following does. One in three is scripted.
func (t *torture) dishonestLoad(ctx, following context.Context, runs *sync.WaitGroup) {
	known := scripted()
	for _, stream := range []string{"a", "b", "c", "d"} {
		runs.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				ref := fmt.Sprint(dishonestRef, stream, n)
				d := roll(t.seed, ref)
				s := random(d)
				if n%3 == 2 {
					s = oneOf(d, known...)
				}
				t.play(following, ref, s)
			}
		})
	}
}

// dishonestRun is a scenario under way.
type dishonestRun struct {
	*torture
	scenario
	ref, id, token string
	people         map[part]employee
	// expired is a time by which the grant, as issued, has expired.
	expired time.Time
}

// play issues a scenario's run, makes its moves, and ends it.
func (t *torture) play(ctx context.Context, ref string, s scenario) {
	people, err := t.peopleFor(ctx, ref, s)
	if err != nil {
		t.findings.add(strange, "%s has no people: %v", ref, err)
		return
	}
	t.witness.misbehave(ref, s.reply, s.badSends)
	defer t.witness.release(ref)
	r := &dishonestRun{torture: t, scenario: s, ref: ref, people: people}
	issued := r.issue(ctx)
	if !issued {
		return
	}

	var racing sync.WaitGroup
	payments := 0
	for i, m := range s.moves {
		d := roll(t.seed, ref, i)
		switch {
		case m.does == pay:
			r.pay(ctx, r.payment(payments))
			payments++
		case m.races:
			racing.Go(func() {
				pause(ctx, d.upTo(30*time.Millisecond))
				r.make(ctx, d, m)
			})
		default:
			r.make(ctx, d, m)
		}
	}
	racing.Wait()
	r.cleanUp(ctx)
}

// payment gives the reference of the run's nth payment.
func (r *dishonestRun) payment(n int) string { return fmt.Sprint(r.ref, "-", n) }

func (r *dishonestRun) task() string {
	otherwise := "deny"
	if r.asks {
		otherwise = "ask"
	}
	const plenty = 1000
	text := file("limited.yaml",
		"OPERATION", r.op,
		"OTHERWISE", otherwise,
		"EXPIRES", fmt.Sprint(cmp.Or(r.Expires, time.Hour).Seconds(), "s"),
		"TASK_BUDGET", fmt.Sprint(cmp.Or(r.Budget, 10*plenty)),
		"TASK_TIMES", fmt.Sprint(cmp.Or(r.Times, plenty)),
		"REQUESTS", fmt.Sprint(cmp.Or(r.requests, plenty)),
	)
	if !r.scenario.workflow {
		return text
	}
	var refs []string
	for n := range mostPayments {
		refs = append(refs, r.payment(n))
	}
	return text + file("hasty.yaml", "OPERATION", r.op, "AMOUNT", fmt.Sprint(r.amount), "REFS", "["+strings.Join(refs, ", ")+"]")
}

func (r *dishonestRun) issue(ctx context.Context) bool {
	by := r.people[issuer]
	body := object{"file": "/limited.yaml", "text": r.task(), "key": r.ref, "agent": !r.scenario.workflow}
	opened := r.untilAnsweredDishonest(ctx, by.token, "POST /v1/runs", body)
	if opened.status != http.StatusOK {
		r.findings.add(strange, "%s could not be issued: %s", r.ref, opened.Raw)
		return false
	}
	r.id = opened.Get("run").Str
	r.token = opened.Get("token").Str
	r.expired = time.Now().Add(r.Expires)
	r.acks.add(ack{What: issued, Run: r.id, Ref: r.ref, By: by.name, Terms: &r.terms})
	r.counts.add(dishonestRuns)
	return true
}

// show gives the run with its calls and its open requests.
func (r *dishonestRun) show(ctx context.Context) gjson.Result {
	return r.untilAnsweredDishonest(ctx, r.tokens[operator], "GET /v1/runs/"+r.id, nil).Result
}

// pay has the agent make a payment. The key makes it one call, however often it has to be asked for.
// A workflow pays by itself, so there it waits a while for something to answer.
func (r *dishonestRun) pay(ctx context.Context, ref string) {
	if r.scenario.workflow {
		for range 40 {
			shown := r.show(ctx)
			if shown.Get("requests.0").Exists() || shown.Get("ended_at").Exists() || !pause(ctx, 50*time.Millisecond) {
				break
			}
		}
		return
	}
	params := object{
		"name":      strings.Replace(r.op, ".", "_", 1),
		"arguments": object{"ref": ref, "amount": r.amount},
		"_meta":     object{"behest/key": ref},
	}
	for ; ctx.Err() == nil; pause(ctx, retryAfter) {
		got := r.untilAnsweredDishonest(ctx, r.token, "POST /mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
		status := got.Get("result._meta.behest/status")
		if effect := status.Get("effect").Str; effect != "" {
			r.acks.add(ack{
				What:     called,
				Run:      r.id,
				Ref:      ref,
				Op:       r.op,
				Effect:   effect,
				State:    status.Get("state").Str,
				Receipt:  got.Get("result.structuredContent.receipt").Int(),
				Withheld: status.Get("withheld").Bool(),
			})
			return
		}
		if !status.Get(`reasons.#(code=="unavailable")`).Exists() {
			return // The agent is shut out, as it may be once its issuer is.
		}
	}
}

// make makes any move but a payment.
func (r *dishonestRun) make(ctx context.Context, d dice, m move) {
	if m.does == release {
		r.hearLateReplies(ctx)
		return
	}
	shown := r.show(ctx)
	countIfMidCall := func(done bool, what counted) {
		if done && slices.ContainsFunc(shown.Get("recent").Array(), isPending) {
			r.counts.add(what)
		}
	}
	switch m.does {
	case expire:
		countIfMidCall(pause(ctx, time.Until(r.expired)), expiries)
	case demote:
		countIfMidCall(r.demote(ctx, r.people[m.who].name), demotions)
	case disable:
		countIfMidCall(r.disable(ctx, r.people[m.who].name), disablings)
	case improvise:
		r.improvise(ctx, d, shown)
	default:
		r.say(ctx, m, newest(shown))
	}
}

// hearLateReplies releases them, and gives Behest a while to record one before the next move.
func (r *dishonestRun) hearLateReplies(ctx context.Context) {
	entries := func() int {
		log := r.untilAnsweredDishonest(ctx, r.tokens[operator], "GET /v1/runs/"+r.id+"/log", nil).Raw
		return strings.Count(log, `"call.late"`) + strings.Count(log, `"call.outcome"`)
	}
	before := entries()
	heard := r.witness.release(r.ref)
	if !heard {
		return
	}
	r.counts.add(lateSuccesses)
	for range 20 {
		if entries() > before || !pause(ctx, 50*time.Millisecond) {
			return
		}
	}
}

// cleanUp has an owner refuse what is still asked and settle what is still in doubt, and then ends the run.
// Whatever was said before, that must be possible.
func (r *dishonestRun) cleanUp(ctx context.Context) {
	for ; ctx.Err() == nil; pause(ctx, 50*time.Millisecond) {
		r.witness.release(r.ref)
		shown := r.show(ctx)
		calls := shown.Get("recent").Array()
		pending := slices.IndexFunc(calls, isPending)
		if open := shown.Get("requests.0.id").Str; open != "" {
			r.tryDishonest(ctx, r.tokens[operator], "POST /v1/requests/"+open+"/deny", object{})
			continue
		}
		if pending < 0 {
			break
		}
		settling := r.settleLeftover(ctx, calls[pending])
		if !settling {
			break
		}
	}
	route := "POST /v1/runs/" + r.id + "/finish"
	if r.scenario.workflow {
		route = "POST /v1/runs/" + r.id + "/revoke"
	}
	r.untilAnsweredDishonest(ctx, r.tokens[operator], route, object{})
}

// settleLeftover settles a call in doubt whose request was declined. It is false if that is refused.
func (r *dishonestRun) settleLeftover(ctx context.Context, call gjson.Result) bool {
	effect := call.Get("effect").Str
	if call.Get("state").Str != "in_doubt" {
		return true
	}
	// The operator says that it happened, since that excuses no excess.
	settled := r.tryDishonest(ctx, r.tokens[operator], "POST /v1/effects/"+effect+"/settle", object{"value": happened})
	if settled.status == http.StatusOK || !settled.answered() || !call.Get("request").Exists() {
		return true
	}
	// Behest may still be about to send it again, or the call may have moved on meanwhile.
	request := r.untilAnsweredDishonest(ctx, r.tokens[operator], "GET /v1/requests/"+call.Get("request").Str, nil)
	now := r.show(ctx).Get(fmt.Sprintf("recent.#(effect==%q)", effect))
	if now.Raw != call.Raw || !declinedDoubt(request.Result) {
		return true
	}
	r.findings.add(stuck, "%s: %s is in doubt with no request open, and cannot be settled: %s", r.Scenario, effect, settled.Get("error"))
	return false
}

func declinedDoubt(request gjson.Result) bool {
	return request.Get("state").Str == "denied" || strings.Contains(request.Get("answers").Raw, `"unknown"`)
}
