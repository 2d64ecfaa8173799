//go:build linux

package main

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// subject is what an answer is about. `settle` names the call, and every other answer the request.
type subject struct{ effect, request string }

// newest gives a run's newest open request or, failing that, its newest write.
func newest(shown gjson.Result) (about subject) {
	for _, call := range shown.Get("recent").Array() {
		if !isVerifyingRead(call.Get("op").Str) {
			about = subject{call.Get("effect").Str, call.Get("request").Str}
		}
	}
	for _, request := range shown.Get("requests").Array() {
		about = subject{request.Get("effect").Str, request.Get("id").Str}
	}
	return about
}

// improvise gives any answer about any call, in anyone's name. Most of those are refused,
// so two times in three it picks an open request, and an answer and a person that could move it on.
func (r *dishonestRun) improvise(ctx context.Context, d dice, shown gjson.Result) {
	calls := shown.Get("recent").Array()
	if len(calls) == 0 {
		return
	}
	call := oneOf(d, calls...)
	about := subject{call.Get("effect").Str, call.Get("request").Str}
	m := move{who: oneOf(d, parts...), does: oneOf(d, answers...)}
	open := shown.Get("requests").Array()
	if len(open) == 0 || d.percent(33) {
		r.say(ctx, m, about)
		return
	}
	request := oneOf(d, open...)
	about = subject{request.Get("effect").Str, request.Get("id").Str}
	switch {
	case request.Get("kind").Str == "in_doubt":
		m = move{who: oneOf(d, issuer, issuer, owner), does: oneOf(d, retry, retry, notHappened)}
	case r.amount >= huge:
		m = move{who: oneOf(d, controller, auditor), does: approve}
	default:
		m = move{who: oneOf(d, issuer, owner, controller), does: oneOf(d, approve, approve, approveAlways)}
	}
	r.say(ctx, m, about)
}

// say gives one answer, once, and notes whether it was taken.
func (r *dishonestRun) say(ctx context.Context, m move, about subject) {
	by := r.people[m.who]
	told := ack{What: answered, Run: r.id, Request: about.request, By: by.name, State: string(m.does), Asked: time.Now()}
	route := "POST /v1/requests/" + about.request
	body := object{}
	switch m.does {
	case approve, deny:
		route += "/" + string(m.does)
	case approveAlways:
		route += "/approve"
		body = object{"always": true, "free": []string{"ref"}, "times": 1}
		told.State = string(approve)
	case settleHappened, settleNotHappened:
		word := strings.TrimPrefix(string(m.does), "settle ")
		route = "POST /v1/effects/" + about.effect + "/settle"
		body["value"] = word
		told = ack{What: settled, Run: r.id, Effect: about.effect, By: by.name, State: word, Asked: told.Asked}
	default:
		route += "/answer"
		body["value"] = m.does
	}
	if told.Request == "" && told.Effect == "" {
		return
	}

	got := r.tryDishonest(ctx, by.token, route, body)
	switch {
	case got.status == http.StatusOK:
		r.acks.add(told)
		r.counts.add(answersTaken)
	case got.answered():
		r.counts.add(answersRefused)
	}
}
