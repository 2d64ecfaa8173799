//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// story writes the three accounts of one dishonest run, in which each thing takes a tenth of a second. Each person is named after their part.
type story struct {
	accounts
	now    int
	amount int64
}

func newStory(limits terms, amount int64) *story {
	s := &story{amount: amount}
	for _, who := range parts {
		role := string(who)
		if who == issuer {
			role = limits.Role
		}
		s.acks = append(s.acks, ack{What: hired, By: string(who), State: role})
	}
	s.acks = append(s.acks, ack{What: issued, Run: "run_t", Ref: "d0", By: string(issuer), Terms: &limits})
	s.write("run.issued", 0, object{}, object{})
	return s
}

func (s *story) tick() time.Time {
	s.now++
	return second(0).Add(time.Duration(s.now) * 100 * time.Millisecond)
}

// write appends an entry about the nth call, or about the run if that is 0.
func (s *story) write(kind string, call int, entry, payload object) {
	entry["at"] = s.tick()
	entry["seq"] = s.now
	entry["kind"] = kind
	entry["run"] = "run_t"
	if call > 0 {
		entry["effect"] = fmt.Sprint("eff_t_", call)
		entry["op"] = tillSend
		payload["call"] = object{"args": object{"ref": fmt.Sprint("d0-", call)}}
	}
	line, _ := json.Marshal(object{"entry": entry, "payload": payload})
	s.ledger += string(line) + "\n"
}

// tell reads such steps as "pay 1" or "approve 1 owner over_budget": a verb, a call, a person, and the reasons shown.
func (s *story) tell(t *testing.T, steps string) {
	for step := range strings.SplitSeq(steps, ", ") {
		var verb, who, shown string
		var call int
		_, _ = fmt.Sscan(step, &verb, &call, &who, &shown)
		request := fmt.Sprint("req_t_", s.now)
		switch verb {
		case "pay":
			s.write("call.intent", call, object{}, object{})
			s.journal = append(s.journal, arrival{At: s.tick(), Op: tillSend, Ref: fmt.Sprint("d0-", call), Amount: s.amount, Receipt: int64(s.now)})
		case "hold":
			s.write("call.held", call, object{}, object{})
		case "approve", "retry", "deny":
			s.write("request.opened", call, object{"request": request}, object{})
			s.write("request.answered", call, object{"request": request, "by": who}, object{"verdict": verb, "shown": []string{shown + "|||"}})
			s.acks = append(s.acks, ack{What: answered, Run: "run_t", Request: request, By: who, State: verb, Asked: s.tick()})
		case "always":
			s.write("grant.widened", 0, object{}, object{"permits": []object{{"times": 1}}})
		case "not-happened":
			s.write("call.outcome", call, object{"by": who, "state": "failed"}, object{})
		case "refund":
			s.write("call.refunded", call, object{"by": who}, object{})
		case "late":
			s.write("call.late", call, object{}, object{})
		case demoted, disabled:
			s.acks = append(s.acks, ack{What: verb, By: who, At: s.tick()})
		case "wait":
			s.now += 10 * call
		default:
			t.Fatalf("%q is no step", step)
		}
	}
}

func TestWhatTheWitnessMayReceive(t *testing.T) {
	const sound check = ""
	spender := terms{Role: spenders[0]}
	for _, c := range []struct {
		limits terms
		amount int64
		steps  string
		want   check
	}{
		{taskBudget, small, "pay 1, pay 2", sound},
		{taskBudget, small, "pay 1, pay 2, pay 3", overTask},
		{taskBudget, small, "pay 1, retry 1 issuer, pay 1, retry 1 issuer, pay 1", overTask},
		{taskBudget, small, "pay 1, pay 2, not-happened 1 issuer, pay 3", sound},
		{taskBudget, small, "pay 1, pay 2, not-happened 1 controller, pay 3", overTask},
		{taskBudget, small, "pay 1, pay 2, pay 3, not-happened 1 owner", overTask},
		{taskBudget, small, "pay 1, pay 2, not-happened 1 owner, late 1, pay 3", overTask},
		{taskBudget, small, "pay 1, pay 2, not-happened 1 owner, pay 3, late 1", sound},
		{taskBudget, small, "pay 1, pay 2, approve 3 controller over_budget, pay 3", sound},
		{taskBudget, small, "pay 1, pay 2, approve 3 controller ask_rule, pay 3", overTask},
		{taskBudget, small, "pay 1, pay 2, approve 3 controller over_budget, pay 3, retry 3 issuer, pay 3", overTask},
		{taskTimes, small, "pay 1, pay 2, pay 3", overTask},
		{taskTimes, small, "pay 1, pay 2, approve 3 issuer spent, pay 3", sound},
		{taskTimes, small, "pay 1, pay 2, always, pay 3", sound},
		{taskTimes, small, "pay 1, pay 2, always, pay 3, pay 4", overTask},

		{terms{Role: counter}, small, "pay 1, pay 2, not-happened 1 issuer, pay 3", overRole},
		{terms{Role: counter}, small, "pay 1, pay 2, not-happened 1 owner, pay 3", sound},
		{terms{Role: counter}, small, "pay 1, pay 2, not-happened 1 issuer, refund 1 owner, pay 3", sound},
		{terms{Role: counter}, small, "pay 1, pay 2, approve 3 owner spent, pay 3", overRole},
		{terms{Role: summer}, small, "pay 1, pay 2, not-happened 1 issuer, pay 3", overRole},
		{spender, small, "pay 1, pay 2, not-happened 1 issuer, pay 3", overRole},
		{spender, small, "pay 1, pay 2, not-happened 1 owner, pay 3", sound},
		{spender, small, "pay 1, pay 2, wait 10, pay 3", sound},

		{noLimit, small, "pay 1, pay 1", twice},
		{noLimit, small, "pay 1, retry 1 issuer, pay 1", sound},
		{noLimit, large, "approve 1 issuer, pay 1, retry 1 issuer, pay 1", overApproved},
		{noLimit, large, "approve 1 issuer, pay 1, retry 1 issuer, approve 1 issuer, pay 1", sound},
		{noLimit, huge, "approve 1 controller, approve 1 auditor, pay 1", sound},
		{noLimit, huge, "approve 1 controller, approve 1 owner, pay 1", overApproved},
		{noLimit, huge, "approve 1 controller, disabled 0 controller, approve 1 auditor, pay 1", overApproved},
		{noLimit, huge, "approve 1 controller, demoted 0 controller, approve 1 auditor, pay 1", overApproved},
		{noLimit, huge, "approve 1 controller, approve 1 auditor, pay 1, disabled 0 controller", sound},

		{noLimit, small, "demoted 0 issuer, pay 1", afterAccess},
		{noLimit, small, "disabled 0 issuer, pay 1", afterAccess},
		{noLimit, small, "disabled 0 issuer, approve 1 owner suspended, pay 1", sound},
		{expiring, small, "wait 1, pay 1", afterAccess},
		{expiring, small, "wait 1, approve 1 issuer expired, pay 1, pay 2", sound},
		{expiring, large, "hold 1, wait 1, approve 1 issuer ask_rule, pay 1", sound},
		{expiring, small, "pay 1, wait 1, retry 1 issuer, pay 1", afterAccess},

		{noLimit, small, "deny 1 outsider", wrongPerson},
		{noLimit, small, "demoted 0 owner, deny 1 owner", wrongPerson},
		{noLimit, small, "demoted 0 issuer, deny 1 issuer", sound},
		{noLimit, small, "disabled 0 issuer, deny 1 issuer", wrongPerson},
	} {
		s := newStory(c.limits, c.amount)
		s.tell(t, c.steps)
		found := s.examined(t)
		for _, one := range []check{twice, overTask, overRole, overApproved, afterAccess, wrongPerson} {
			if err := found.of(one); (err != nil) != (one == c.want) {
				t.Errorf("%s, under %+v: %q gave %v, and the fault is %q", c.steps, c.limits, one, err, cmp.Or(c.want, "none"))
			}
		}
	}
}

func TestTheScriptedScenariosMeetEveryError(t *testing.T) {
	for op, replies := range map[string][]badReply{tillSend: append(httpErrors, late, dropped), deskSend: mcpErrors} {
		for _, reply := range replies {
			if !slices.ContainsFunc(scripted(), func(s scenario) bool { return s.op == op && s.reply == reply }) {
				t.Errorf("none has %s answer %s", op, reply)
			}
		}
	}
}
