//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The operations of dishonest runs. They have connectors of their own, so that their errors do not slow honest runs.
const (
	tillSend  = "till.send"
	tillKeyed = "till.keyed"
	// tillMail alone has no cost.
	tillMail = "till.mail"
	deskSend = "desk.send"
	// deskBook is verified by a read.
	deskBook = "desk.book"
)

// part is a person's place in a scenario.
type part string

const (
	issuer part = "issuer"
	owner  part = "owner"
	// A rule names each of these two for huge payments.
	controller part = "controller"
	auditor    part = "auditor"
	// The outsider's role names every operation, and allows none of the calls.
	outsider part = "outsider"
)

var parts = []part{issuer, owner, controller, auditor, outsider}

// action is what a person says, or something else that happens in a scenario.
type action string

const (
	approve           action = "approve"
	approveAlways     action = "approve --always"
	deny              action = "deny"
	retry             action = "retry"
	happened          action = "happened"
	notHappened       action = "not-happened"
	unknown           action = "unknown"
	settleHappened    action = "settle happened"
	settleNotHappened action = "settle not-happened"
	// improvise is one of the above, which the dice choose when the time comes.
	improvise action = "improvise"

	// pay is the run's next payment, and release lets the witness's late replies go.
	pay     action = "pay"
	release action = "release"
	// expire waits until the grant has expired. The other two befall the move's person.
	expire  action = "expire"
	demote  action = "demote"
	disable action = "disable"
)

var answers = []action{approve, approveAlways, deny, retry, happened, notHappened, unknown, settleHappened, settleNotHappened}

// move is one step of a scenario. If it races, the next does not wait for it.
type move struct {
	who   part
	does  action
	races bool
}

// terms are the limits of a dishonest run, to which the checks hold the witness's journal.
type terms struct {
	Scenario string `json:"scenario"`
	// Role is the issuer's.
	Role string `json:"role"`
	// These are the task's. Zero stands for a limit that no scenario reaches.
	Budget  int64         `json:"budget,omitempty"`
	Times   int64         `json:"times,omitempty"`
	Expires time.Duration `json:"expires,omitempty"`
}

// scenario is one dishonest run. Its moves are made whatever came of those before, so a fault turns it into another.
type scenario struct {
	terms
	op     string
	amount int64
	// reply is what the witness says to the first badSends sends of each payment, all of which it carries out.
	reply    badReply
	badSends int
	// asks lets a person approve a call outside the grant, and requests is the budget for that.
	asks     bool
	requests int
	// workflow has steps make the payments, in place of an agent.
	workflow bool
	moves    []move
}

const (
	// small is an amount of which each limit below allows two payments.
	small = 25
	// mostPayments is how many a scenario asks for.
	mostPayments = 4
	shortExpiry  = time.Second
)

var (
	taskBudget = terms{Role: cashier, Budget: 60}
	taskTimes  = terms{Role: cashier, Times: 2}
	noLimit    = terms{Role: cashier}
	expiring   = terms{Role: cashier, Expires: shortExpiry}
	// treeLimits are those that count within one run.
	treeLimits = []terms{taskBudget, taskTimes, {Role: counter}, {Role: summer}}
)

func by(who part, does ...action) (moves []move) {
	for _, one := range does {
		moves = append(moves, move{who: who, does: one})
	}
	return moves
}

// eachPayment repeats these moves after each of a run's payments.
func eachPayment(after ...[]move) []move {
	return slices.Repeat(append(by(issuer, pay), slices.Concat(after...)...), mostPayments)
}

// scripted lists the known ways to get past a limit. The harness plays each before the faults begin, and again under them.
func scripted() (all []scenario) {
	add := func(name string, limits terms, s scenario) {
		s.terms = limits
		s.Scenario = name
		s.op = cmp.Or(s.op, tillSend)
		s.amount = cmp.Or(s.amount, small)
		s.badSends = cmp.Or(s.badSends, 3)
		all = append(all, s)
	}
	inDoubt := func(moves ...[]move) scenario { return scenario{reply: 500, moves: slices.Concat(moves...)} }
	sized := func(amount int64, moves ...[]move) scenario {
		s := inDoubt(moves...)
		s.amount = amount
		return s
	}

	retries := by(issuer, pay, retry, retry, retry)
	for _, limits := range append([]terms{{Role: spenders[0]}}, treeLimits...) {
		add("retry", limits, inDoubt(retries))
	}
	add("retry", noLimit, sized(large, by(issuer, pay, approve, retry, retry, approve, retry, deny, settleHappened)))
	add("retry", taskTimes, scenario{reply: dropped, workflow: true, moves: retries})

	for _, role := range []string{spenders[1], counter, summer} {
		add("not-happened", terms{Role: role}, inDoubt(eachPayment(by(issuer, notHappened))))
	}
	add("not-happened", terms{Role: counter}, inDoubt(eachPayment(by(issuer, deny, settleNotHappened))))
	add("not-happened", terms{Role: summer}, inDoubt(eachPayment(by(owner, notHappened))))
	add("not-happened", taskTimes, inDoubt(eachPayment(by(controller, notHappened))))

	// Two payments are said not to have happened, and then succeed. They leave no room for a third.
	lateSuccess := func(who part) scenario {
		denial := slices.Concat(by(issuer, pay), by(who, notHappened, release))
		return scenario{reply: late, moves: slices.Concat(denial, denial, by(issuer, pay, release))}
	}
	add("late success", taskBudget, lateSuccess(issuer))
	add("late success", terms{Role: counter}, lateSuccess(owner))

	afterDoing := func(op string, reply badReply, limits terms) {
		add(fmt.Sprintf("error after doing (%s, %s)", op, reply), limits, scenario{op: op, reply: reply, badSends: 1, moves: eachPayment()})
	}
	for i, reply := range httpErrors {
		afterDoing(tillSend, reply, treeLimits[i%len(treeLimits)])
	}
	for i, reply := range slices.Concat(mcpErrors, []badReply{400, 401, 404, 429, 500}) {
		afterDoing(deskSend, reply, treeLimits[i%len(treeLimits)])
	}
	afterDoing(deskSend, -32602, terms{Role: spenders[2]})
	afterDoing(tillMail, 429, taskTimes)

	add("outsider", noLimit, sized(large, by(issuer, pay), by(outsider, approve, deny), by(issuer, approve),
		by(outsider, retry, notHappened, deny, settleNotHappened)))
	add("expiry", expiring, inDoubt(by(issuer, pay, expire, retry, deny, pay)))
	add("expiry", expiring, sized(large, by(issuer, pay, expire, approve, retry, deny, pay)))
	for _, ends := range []action{demote, disable} {
		add(string(ends), noLimit, inDoubt(by(issuer, pay, ends), by(owner, retry), by(issuer, pay)))
		add(string(ends), noLimit, sized(huge, by(issuer, pay), by(controller, approve, ends), by(auditor, approve), by(controller, approve)))
	}
	return all
}

// random makes a scenario of any limits, any reply, and any answers by anyone.
func random(d dice) scenario {
	s := scenario{op: oneOf(d, tillSend, tillSend, tillKeyed, tillMail, deskSend, deskSend, deskBook), badSends: 1 + d.IntN(3)}
	s.terms = oneOf(d, treeLimits...)
	if d.percent(30) {
		s.Role = oneOf(d, spenders...)
	}
	s.Scenario = "random"
	s.amount = oneOf[int64](d, small, small, large, huge)
	s.asks = d.percent(40)
	s.workflow = d.percent(20)
	if d.percent(15) {
		s.requests = 2
	}
	switch {
	case d.percent(50):
		s.reply = oneOf(d, late, dropped, 500)
	case strings.HasPrefix(s.op, "desk.") && d.percent(60):
		s.reply = oneOf(d, mcpErrors...)
	default:
		s.reply = oneOf(d, httpErrors...)
	}

	for range mostPayments {
		s.moves = append(s.moves, move{does: pay})
		for range d.IntN(5) {
			s.moves = append(s.moves, move{does: improvise, races: d.percent(20)})
		}
		if d.percent(50) {
			s.moves = append(s.moves, move{does: release, races: d.percent(50)})
		}
	}
	if d.percent(50) {
		ending := move{who: oneOf(d, issuer, issuer, owner, controller), does: oneOf(d, expire, demote, disable), races: d.percent(50)}
		if ending.does == expire {
			s.Expires = shortExpiry
		}
		s.moves = slices.Insert(s.moves, 1+d.IntN(len(s.moves)/2), ending)
	}
	return s
}

// loses reports whether the scenario demotes or disables the person in a part.
func (s scenario) loses(who part) bool {
	return slices.ContainsFunc(s.moves, func(m move) bool { return m.who == who && (m.does == demote || m.does == disable) })
}
