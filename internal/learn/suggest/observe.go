package suggest

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/audit/replay"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// call is one that a run made or tried.
type call struct {
	tree string
	at   stepRef
	op   *operation.Spec
	args map[string]any
	sent bool
	// hop marks where a call was redirected to, which uses up nothing.
	hop bool
	// permit is the task's that it was charged to, if any.
	permit string
	waived []decision.Reason
	// places says, by value, where its tree had seen each of those in it.
	places map[string][]place
	intent int64
}

func (c *call) fingerprint() string { return tree.Fingerprint(c.op.Name, c.args) }

// spending is an intent's charges, or what its outcome returned of them.
type spending struct {
	intent  int64
	at      time.Time
	charges []operation.Charge
	returns bool
}

// observed is what some runs did.
type observed struct {
	// runs is oldest first, and task is that of the last.
	runs  []string
	task  *entry.Issued
	calls map[string]*call
	order []*call
	// made holds the fingerprints of the calls that were sent.
	made map[string]bool
	// held names the task's permits with `ask` that held a call.
	held map[string]bool
	// mixed is set where only some of the runs are workflows, so that no one task stands for them.
	mixed error
	// By tree: the text of its task, its inputs, and what it spent in order.
	sources  map[string]string
	inputs   map[string]map[string]any
	spending map[string][]spending
	// levels holds the loosest that each operation's permits may have.
	levels map[string]level
	// span is the longest that a run went on making calls.
	span time.Duration
}

func observe(source replay.Source, runs []string) (*observed, error) {
	trees, err := replay.Query{Runs: runs}.Trees(source)
	if err != nil {
		return nil, err
	}
	operations, err := replay.Operations(source)
	if err != nil {
		return nil, err
	}
	o := &observed{
		calls:    map[string]*call{},
		made:     map[string]bool{},
		held:     map[string]bool{},
		levels:   map[string]level{},
		sources:  map[string]string{},
		inputs:   map[string]map[string]any{},
		spending: map[string][]spending{},
	}
	var observers []*observer
	for _, id := range trees {
		w := &observer{
			observed:   o,
			id:         id,
			operations: operations,
			sightings:  sightings{},
			branches:   map[string]branch{},
			wrote:      map[string]bool{},
			charged:    map[string][]operation.Charge{},
		}
		first := len(o.order)
		if err := replay.Each(source, id, w.see); err != nil {
			return nil, err
		}
		w.listWhereDenied()
		w.dropRaces(o.order[first:])
		w.sightings = nil
		observers = append(observers, w)
	}
	slices.SortStableFunc(observers, func(a, b *observer) int { return a.began.Compare(b.began) })
	for _, w := range observers {
		if w.issued.Source == "" {
			return nil, problem.Usage.Errorf("%s is an eval, and has no task; give runs of one", entry.RunID(w.id))
		}
		if o.task != nil && o.mixed == nil && (o.task.Workflow == nil) != (w.issued.Workflow == nil) {
			o.mixed = problem.Usage.Errorf("of %s and %s, only one is a workflow; give runs of one task", o.runs[0], entry.RunID(w.id))
		}
		o.runs = append(o.runs, entry.RunID(w.id))
		o.task = w.issued
	}
	return o, nil
}

// observer reads one tree.
type observer struct {
	*observed
	id         string
	operations func(version string) (*operation.Spec, error)
	issued     *entry.Issued
	began      time.Time
	sightings  sightings
	branches   map[string]branch
	denied     []*call
	// wrote holds the connectors that the tree has written to, and charged the charges of calls with no outcome yet.
	wrote   map[string]bool
	charged map[string][]operation.Charge
}

func (w *observer) see(r *ledger.Record) error {
	if r.Payload == nil && r.Digest != "" {
		return problem.Conflict.Errorf("%s has been erased, so nothing can be learnt from it", entry.RunID(w.id))
	}
	if r.Payload == nil {
		return nil
	}
	payload, err := r.Kind.Decode(r.Payload)
	if err != nil {
		return err
	}
	switch p := payload.(type) {
	case *entry.Issued:
		w.branches[r.Run] = branch{p.Workflow, stepRef{p.Parent, r.Step}}
		if w.issued == nil {
			w.issued = p
			w.began = r.At
			w.sources[w.id] = p.Source
			w.inputs[w.id] = p.Grant.Input
		}
	case *entry.Decided:
		return w.decided(r, p)
	case *entry.Answered:
		if c := w.calls[r.Effect]; c != nil && !c.sent && p.Verdict == entry.Deny {
			w.denied = append(w.denied, c)
		}
	case *entry.Outcome:
		c := w.calls[r.Effect]
		if c == nil || r.Kind != entry.CallOutcome {
			break
		}
		returned := p.Unused
		if p.Void {
			returned = w.charged[r.Effect]
		}
		w.spending[w.id] = append(w.spending[w.id], spending{intent: c.intent, at: r.At, charges: returned, returns: true})
		if connector, _ := operation.Split(c.op.Name); r.State == string(tree.EffectDone) && r.By == "" && p.VerifiedBy == "" && !w.wrote[connector] {
			w.sightings.add(c, p)
		}
		delete(w.charged, r.Effect)
	}
	return nil
}

// listWhereDenied has an operation's values listed if a `from` would not be enough: it would keep
// out a call that a person denied only until the run had read the same value elsewhere.
func (w *observer) listWhereDenied() {
	for _, c := range w.denied {
		for key, then := range c.places {
			if len(w.sightings[key]) > len(then) {
				w.levels[c.op.Name] = listed
			}
		}
	}
}

func (w *observer) decided(r *ledger.Record, d *entry.Decided) error {
	// The read that verifies a call and a change to a folder need no permit, and a receipt's probe is no call.
	if r.Kind == entry.CallProbed || operation.OnFolder(r.Op) || d.Call != nil && d.Call.Verifies != "" {
		return nil
	}
	c := w.calls[r.Effect]
	if d.Call != nil {
		op, err := w.operations(d.Operation)
		if err != nil {
			return err
		}
		c = &call{
			tree:   w.id,
			at:     stepRef{r.Run, r.Step},
			op:     op,
			args:   d.Call.Args,
			hop:    r.Kind == entry.CallRedirected,
			places: w.sightings.of(d.Call.Args),
		}
		w.order = append(w.order, c)
		if !c.hop {
			w.calls[r.Effect] = c
		}
	}
	for _, reason := range d.Reasons {
		if d.Verdict == decision.Ask && reason.Code == decision.CodeAskPermit && reason.Link == entry.RunID(w.id) {
			w.held[reason.Name] = true
		}
	}
	if c == nil || c.sent || d.Verdict != decision.Allow {
		return nil
	}
	c.sent = true
	c.waived = d.Waived
	c.intent = r.Seq
	w.made[c.fingerprint()] = true
	w.span = max(w.span, r.At.Sub(w.began))
	for _, use := range d.Uses {
		if use.Link == entry.RunID(w.id) {
			c.permit = cmp.Or(c.permit, use.Permit)
		}
	}
	if !c.hop {
		if connector, _ := operation.Split(c.op.Name); c.op.Effect != operation.Read {
			w.wrote[connector] = true
		}
		w.charged[r.Effect] = d.Charges
		w.spending[w.id] = append(w.spending[w.id], spending{intent: r.Seq, at: r.At, charges: d.Charges})
	}
	return nil
}
