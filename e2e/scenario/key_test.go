package scenario

import (
	"strings"
	"testing"
)

const echoTask = `
input: {n: {type: number}, note: {type: string, default: none}}
permits: [{op: bank.echo}]
steps: {say: {call: {op: bank.echo, args: {n: "${{ input.n }}"}}}}`

func TestAKeyIsRefusedWithAnotherTaskOrOtherInputs(t *testing.T) {
	h := newHouse(t, "")
	issue := func(task, field string, inputs object) doc {
		order := h.order(task)
		order["key"], order[field] = "march", inputs
		return h.api("POST /runs", order)
	}
	run := issue(echoTask, "input", object{"n": 1}).get("run")
	h.ended(run)
	for range 2 {
		h.want(issue(echoTask, "input_text", object{"n": "1.0", "note": "none"}), "run", run)
		h.want(issue(echoTask, "input", object{"n": 2}), "status", "409", "error", "~already names "+run)
		h.want(issue(echoTask, "input", object{"n": 1, "note": "more"}), "status", "409")
		h.want(issue(strings.Replace(echoTask, "say", "tell", 1), "input", object{"n": 1}), "status", "409")
		h.must("POST /runs/"+run+"/erase", nil)
	}
	h.wantJournal(`echo {"n":1}`)
}

func TestAKeyAddedAgainUnderItsNameIsAnotherKey(t *testing.T) {
	h := newHouse(t, "")
	add := func() *house {
		terms := h.order(echoTask)
		terms["name"] = "shop"
		return h.as(h.must("POST /keys", terms).get("token"))
	}
	order := object{"key": "march", "input": object{"n": 1}}
	old := add()
	run := old.must("POST /runs", order).get("run")
	h.want(old.api("POST /runs", object{"key": "march", "input": object{"n": 2}}), "status", "409")
	h.must("DELETE /keys/shop", nil)

	added := add()
	for _, route := range []string{"GET /runs/" + run, "GET /runs/" + run + "/log"} {
		h.want(added.api(route, nil), "status", "403")
	}
	h.want(added.api("POST /runs/"+run+"/signal", object{"name": "go"}), "status", "403")
	if own := added.must("POST /runs", order).get("run"); own == run {
		t.Error("the new key was given the old key's run")
	}
}
