package scenario

import (
	"testing"
	"time"

	"behest/internal/server"
)

const ticket = `
input: {who: {type: string}, desk: {type: string}}
permits: [{op: bank.book}]
acts: {look: {input: {who: {}, desk: {}, note: {}}, compute: {origins: "${{ origins }}", via: "${{ mandate.via }}"}}}
steps:
  note: {signal: note}
  look: {act: look, with: {who: "${{ input.who }}", desk: "${{ input.desk }}", note: "${{ steps.note }}"}}
output: ${{ steps.look }}`

func TestAKeyIssuesOneTaskAndNothingElse(t *testing.T) {
	h := newHouse(t, "")
	terms := h.order(ticket)
	terms["name"], terms["input"] = "desk", object{"desk": "front"}
	backend := h.as(h.must("POST /keys", terms).get("token"))
	order := object{"input": object{"who": "a customer"}, "key": "ticket-1"}
	run := backend.must("POST /runs", order).get("run")
	h.restart()
	backend.url = h.url
	h.want(backend.must("POST /runs", order), "run", run, "warning", "null")
	h.want(backend.api("POST /runs", object{"input": object{"who": "another"}, "key": "ticket-1"}), "status", "409", "error", "~other inputs")
	backend.must("POST /runs/"+run+"/signal", object{"name": "note"})
	h.want(backend.ended(run), "via", "key:desk", "output", `{"origins":{"desk":["person"],"note":["external"],"who":["external"]},"via":"key:desk"}`)

	other := h.open(payTask)
	h.want(backend.api("POST /runs", object{"input": object{"who": "x", "desk": "back"}}), "status", "400")
	h.want(backend.api("POST /runs", h.order(payTask)), "status", "403")
	for _, route := range []string{"GET /runs", "GET /requests", "GET /keys", "GET /export", "GET /runs/home/log", "GET /runs/" + other.run, "GET /runs/" + other.run + "/connection",
		"POST /runs/" + run + "/cancel", "POST /requests/" + other.pay("XX1", 1).get("request") + "/approve"} {
		h.want(backend.api(route, nil), "status", "403")
	}
	h.must("DELETE /keys/desk", nil)
	h.want(backend.api("POST /runs", order), "status", "401")
}

func TestAScheduleIssuesOneRunATime(t *testing.T) {
	h := newHouse(t, "")
	terms := h.order("steps: {a: {signal: done}}")
	for cron, cause := range map[string]string{"often": "not a timetable", "0 0 30 2 *": "never comes", "CRON_TZ=Nowhere/Else 0 9 * * *": "not a timetable", "CRON_TZ=UTC": "not a timetable"} {
		terms["cron"] = cron
		h.want(h.api("POST /schedules", terms), "status", "400", "error", "~"+cause)
	}
	terms["cron"] = "@every 1h"
	h.must("POST /schedules", terms)
	h.pass(59 * time.Minute)
	h.want(h.must("GET /runs", nil), "#", "0")
	h.pass(2 * time.Minute)
	first := h.want(h.must("GET /runs", nil), "#", "1", "0.via", "~schedule:").get("0.run")
	h.pass(61 * time.Minute)
	h.want(h.must("GET /schedules", nil), "0.last_run", first, "0.last_error", "~passed over")
	h.must("POST /runs/"+first+"/signal", object{"name": "done"})
	h.ended(first)

	h.stop()
	h.ahead.Add(int64(10 * time.Hour))
	h.start(server.Options{})
	h.pass(0)
	h.want(h.must("GET /runs", nil), "#", "2")
	h.must("DELETE /schedules/"+h.must("GET /schedules", nil).get("0.name"), nil)
	h.want(h.must("GET /schedules", nil), "#", "0")
}
