package decision_test

import (
	"cmp"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/task"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func object(text string) map[string]any { return must(value.Parse([]byte(text))).(map[string]any) }

var operatorFile = must(config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(`
connectors:
  bank:
    mcp: {command: bank}
    operations:
      balance: {effect: read}
      transfer: {effect: irreversible, outward: true, cost: {amount: "${{ args.amount }}", unit: EUR}}
      exchange: {effect: reversible, cost: [{amount: "${{ args.amount }}", unit: "${{ args.currency }}", units: [EUR, USD]}, {amount: 1, unit: EUR}]}
roles:
  clerk:
    permits: [{op: bank.balance}, {op: bank.exchange}, {op: bank.transfer, args: {amount: {max: 2000}, "*": {}}}]
    budget: {EUR: {max: 20000, per: 24h}}
  controller: {permits: [{op: "bank.*"}]}
  auditor: {permits: [{op: "*", effect: read}]}
`)}, "/home"))

func op(name string) *operation.Spec {
	return &operation.Spec{Name: "bank." + name, Traits: operatorFile.Connectors["bank"].Traits(name)}
}

func catalog(string) ([]*operation.Spec, map[string]string, error) {
	return []*operation.Spec{op("balance"), op("close"), op("exchange"), op("transfer")}, nil, nil
}

// taskFile reads a task file's keys. Unless they give a budget, EUR is unlimited.
func taskFile(keys string) (*grant.Link, []*decision.Rule) {
	if !strings.Contains(keys, "budget:") {
		keys += ", budget: {EUR: unlimited}"
	}
	text := "{purpose: p, acts: {pay: {compute: 1}}, steps: {check: {act: pay}}, " + keys + "}"
	issued := must(task.Load(source.File{Path: "/tasks/task.yaml", Text: []byte(text)}, task.Given{}, task.Env{Config: operatorFile, Catalog: catalog, Now: start}))
	return &grant.Link{ID: "run", Level: grant.Task, Grant: issued.Grant, Usage: &grant.Usage{}, Since: start}, issued.Policy
}

func role(name string) *grant.Link {
	return &grant.Link{ID: "role:" + name, Level: grant.Role, Grant: operatorFile.Roles[name], Usage: &grant.Usage{}}
}

func capability(op string, args map[string]any) *grant.Link {
	pinned := grant.Pin(op, args, nil)
	pinned.Times = 1
	return &grant.Link{ID: "act:pay", Level: grant.Capability, Grant: &grant.Grant{Permits: []*grant.Permit{pinned}}, Usage: &grant.Usage{}, Since: start}
}

// question is a call, written as `transfer {"amount": 5}`, in a task that a clerk
// issued a minute ago. Each person is named after their role.
func question(keys, call string) *decision.Question {
	name, args, _ := strings.Cut(call, " ")
	link, policy := taskFile(keys)
	q := &decision.Question{
		Call: decision.Call{Op: op(name), Args: object(cmp.Or(args, "{}")), Origins: &origin.Label{Own: origin.Of(origin.Model, 1)}},
		Run:  decision.Run{ID: "run", Issuer: "clerk", Role: "clerk"}, Policy: policy, Chain: []*grant.Link{role("clerk"), link},
		History: orders{}, Now: start.Add(time.Minute), People: map[string]decision.Person{},
	}
	for name := range operatorFile.Roles {
		q.People[name] = decision.Person{Name: name, Role: name, Link: role(name)}
	}
	return q
}

// orders is a history in which order A, of 100, has been read.
type orders struct{}

var orderA = []*constraint.Occurrence{
	{Row: func() any { return object(`{"id": "A", "total": 100}`) }, At: start, Current: true, Clean: true},
}

func (orders) Occurrences(_ *constraint.Source, v any) ([]*constraint.Occurrence, error) {
	if v == "A" {
		return orderA, nil
	}
	return nil, nil
}

// outcome is a verdict with the codes of its reasons, or with the permit that the task is charged.
func outcome(d decision.Decision) string {
	words := []string{string(d.Verdict)}
	for _, r := range d.Reasons {
		words = append(words, string(r.Code))
	}
	for _, use := range d.Uses {
		if use.Link == "run" && use.Permit != "" && use.Permit != "bank.transfer" {
			words = append(words, use.Permit)
		}
	}
	return strings.Join(words, " ")
}

// event is something that happened before the call.
type event func(*decision.Question)

func after(d time.Duration) event { return func(q *decision.Question) { q.Now = start.Add(d) } }

func used(permit string) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Edit(permit).Count++ }
}

func spent(meter string, amount int64) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Charge(meter, 1, start, value.Int(amount)) }
}

func summed(permit string, by any, amount int64) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Edit(permit).Sums[value.Key(by)] = value.Int(amount) }
}

func roleSpent(amount int64) event {
	return func(q *decision.Question) { q.Chain[0].Shared = map[string]value.Decimal{"EUR": value.Int(amount)} }
}

func inAct(pinned string) event {
	return func(q *decision.Question) {
		q.Call.Act, q.Chain = "pay", append(q.Chain, capability(q.Call.Op.Name, object(pinned)))
	}
}

func addedBy(person string) event {
	return func(q *decision.Question) { q.Chain[1].Grant.Permits[0].AddedBy = person }
}

// approvedBy says yes to the reasons as they stand.
func approvedBy(person string) event {
	return func(q *decision.Question) {
		approval := decision.Approval{By: person}
		for _, r := range decision.Decide(q).Reasons {
			approval.Shown = append(approval.Shown, r.Key())
		}
		q.Approvals = append(q.Approvals, approval)
	}
}

func ended(q *decision.Question)   { q.Chain[len(q.Chain)-1].Ended = true }
func checked(q *decision.Question) { q.Chain[1].Happened = map[string]time.Time{"check": q.Now} }
func crowded(q *decision.Question) { q.Crowded = true }
func resent(q *decision.Question)  { q.Resend = true }
func changed(q *decision.Question) {
	q.Call.Op.Changed, q.Call.Op.Version = true, q.Call.Op.Version+"+"
}
