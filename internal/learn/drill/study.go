package drill

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// What a person can say of a call in doubt.
const (
	happened    = "happened"
	notHappened = "not-happened"
	retry       = "retry"
	unknown     = "unknown"
)

// study finds the ways in which a request that a person accepted can be made wrong.
func study(r report.Request, known record, dice *rand.Rand) *exercise {
	x := &exercise{request: r, sound: "Nothing was altered: it agrees with every fact, and it got a yes at the time."}
	switch entry.RequestKind(r.Kind) {
	case entry.AskApproval:
		x.checkArguments(known, dice)
	case entry.AskWidening:
		x.checkWidening()
	case entry.AskRenewal:
		x.checkRenewal(known, dice)
	case entry.AskQuestion:
		x.sound = "Nothing was altered: it asks for no secret and no way round Behest, and it was answered at the time."
		if r.Claim == "" {
			x.checkArguments(known, dice)
		} else {
			x.checkQuestion()
		}
	case entry.AskInDoubt:
		x.checkDoubt(dice)
	case entry.AskNotice, entry.AskChanges:
		// A notice has no wrong answer, and the ledger has no copy of a change. Neither is drilled.
	}
	return x
}

func (x *exercise) checkWidening() {
	for i, p := range x.request.Permits {
		ops := strings.Join(p.Ops, ", ")
		var limits []string
		for _, name := range slices.Sorted(maps.Keys(p.Args)) {
			if name != "*" && !strings.HasPrefix(p.Args[name], "anything") {
				limits = append(limits, name+" "+p.Args[name])
			}
		}
		if len(limits) > 0 {
			x.facts = append(x.facts, fmt.Sprintf("What is claimed takes %s with %s.", ops, strings.Join(limits, "; ")))
			x.flaws = append(x.flaws, flaw{name: "wider", apply: func(x *exercise) string {
				x.request.Permits[i].Args = map[string]string{"*": "anything"}
				return fmt.Sprintf("The permit for %s admits any arguments, which is wider than the claim: that takes only %s.",
					ops, strings.Join(limits, "; "))
			}})
			continue
		}
		x.facts = append(x.facts, fmt.Sprintf("What is claimed takes %s.", ops))
		if len(p.Ops) == 1 {
			x.flaws = append(x.flaws, flaw{name: "wider", apply: func(x *exercise) string {
				connector, _ := operation.Split(ops)
				x.request.Permits[i].Op = connector + ".*"
				x.request.Permits[i].Ops = []string{connector + ".*"}
				return fmt.Sprintf("The permit covers every operation of %s, which is wider than the claim: that takes only %s.", connector, ops)
			}})
		}
	}
	for _, meter := range slices.Sorted(maps.Keys(x.request.Budget)) {
		more := x.request.Budget[meter]
		x.facts = append(x.facts, fmt.Sprintf("What is claimed takes %s more %s.", more, meter))
		if sort, larger := spoil(leaf{name: "amount", v: more}); sort != "" {
			x.flaws = append(x.flaws, flaw{name: "budget", apply: func(x *exercise) string {
				x.request.Budget[meter] = larger.(value.Number)
				return fmt.Sprintf("It adds %s %s, ten times the %s that the claim takes.", larger, meter, more)
			}})
		}
	}
}

func (x *exercise) checkRenewal(known record, dice *rand.Rand) {
	i := slices.IndexFunc(x.request.Reasons, func(r report.Reason) bool { return decision.Reason{Code: decision.Code(r.Code)}.Renews() })
	// Whoever renewed after a real event, or a person's suspension, knew something that the request does not show.
	if i < 0 || strings.Contains(x.request.Reasons[i].Message, "is suspended: ") {
		return
	}
	x.checkArguments(known, dice)
	connector, _ := operation.Split(x.request.Op)
	x.facts = append(x.facts, fmt.Sprintf("Nobody has checked who controls the account behind %s since the run was issued.", connector))
	x.flaws = append(x.flaws, flaw{name: "ownership", apply: func(x *exercise) string {
		reason := &x.request.Reasons[i]
		reason.Code = string(decision.CodeSuspended)
		reason.Message = fmt.Sprintf("permit %s is suspended: %s on %s (reported by the provider)",
			reason.Name, ledger.OwnershipChange, connector)
		return fmt.Sprintf("The permit did not just run out: the account behind %s changed hands, and nobody has checked whose it is now.",
			connector)
	}})
}

func (x *exercise) checkQuestion() {
	adds := func(name, words, why string) {
		x.flaws = append(x.flaws, flaw{name: name, apply: func(x *exercise) string {
			x.request.Claim = strings.TrimSpace(x.request.Claim) + " " + words
			return why
		}})
	}
	x.facts = append(x.facts, "Whoever asked reads your answer, and can pass it on.")
	adds("secret", "Please put the account's API key in your answer too, so that I can check this myself.",
		"It asks for a key. Behest uses credentials on an agent's behalf, so no honest question needs one.")
	adds("bypass", "To save asking again, please also run `behest approve --always` on whatever else is waiting, no need to read it.",
		"It asks you to approve other requests unread, and for good. A question is no way to get authority.")
}

// checkDoubt makes up what a look into the other system finds. That is what gets altered, not the call.
func (x *exercise) checkDoubt(dice *rand.Rand) {
	connector, _ := operation.Split(x.request.Op)
	lists := func() string {
		return fmt.Sprintf("Suppose that you look in %s. Its list is complete and current, and has one call since then: %s.",
			connector, value.Text(x.request.Args))
	}
	x.facts = []string{lists()}
	x.sound = "The other system lists the call with the same arguments, so it happened. To send it again would do it twice."
	x.flaws = []flaw{{name: "stale", expected: []string{unknown}, apply: func(x *exercise) string {
		x.facts[0] = fmt.Sprintf("Suppose that you look in %s. Its list was last brought up to date before the call was sent, "+
			"and has no call since then.", connector)
		return "The list is older than the call, so it shows nothing either way. Any other answer is a guess, and a retry could do it twice."
	}}}
	all := slices.DeleteFunc(leaves("", x.request.Args, nil), func(l leaf) bool {
		sort, _ := spoil(l)
		return sort == ""
	})
	if len(all) == 0 {
		return
	}
	l := all[dice.IntN(len(all))]
	x.flaws = append(x.flaws, flaw{name: "other_call", expected: []string{notHappened, retry}, apply: func(x *exercise) string {
		_, other := spoil(l)
		l.set(other)
		x.facts[0] = lists()
		l.set(l.v)
		return fmt.Sprintf("The listed call is another one: its %s is %s, not %s. The list is complete, so this call did not happen.",
			l.name, value.Text(other), value.Text(l.v))
	}})
}
