package tree

import "slices"

// A fold forgets the steps inside an item of an `each` or a `repeat` that is done, unless something may yet refer to
// one of them. Their effects stay. The item that was done last is spared, since `until` reads the steps of that round.

// items is what a run keeps in order to forget those steps.
type items struct {
	// inside holds, by item, the paths of the steps in it that are still to be forgotten or kept.
	inside map[string][]string
	// lastDone holds, by the path of an `each` or a `repeat`, the item that is spared.
	lastDone map[string]string
}

// ForgetItems has the fold forget the items themselves too, and so their results. No workflow can be driven from it.
func (t *Tree) ForgetItems() { t.forgetsItems = true }

// itemAround is the path of the nearest item that a step lies in, or empty.
func itemAround(path string) string {
	for holder := range holders(path) {
		if isItem(holder) {
			return holder
		}
	}
	return ""
}

// noteInside lists steps under the item around a path, if that is under way.
func (r *Run) noteInside(path string, steps ...string) {
	around := itemAround(path)
	item := r.Steps[around]
	if item == nil || item.State != StepRunning {
		return
	}
	if r.items.inside == nil {
		r.items.inside = map[string][]string{}
	}
	r.items.inside[around] = append(r.items.inside[around], steps...)
}

// noteDone deals with the item that was spared until this step was done: its own last one, or the one before it.
func (t *Tree) noteDone(run *Run, path string) {
	if run.For != nil {
		return // Its end looks at what every step wrote.
	}
	t.forgetLastDone(run, path)
	if !isItem(path) {
		return
	}
	t.forgetLastDone(run, ParentPath(path))
	if run.items.lastDone == nil {
		run.items.lastDone = map[string]string{}
	}
	run.items.lastDone[ParentPath(path)] = path
}

func (t *Tree) forgetLastDone(run *Run, each string) {
	item, found := run.items.lastDone[each]
	if !found {
		return
	}
	inside := run.items.inside[item]
	delete(run.items.lastDone, each)
	delete(run.items.inside, item)
	needed := func(path string) bool { return run.Steps[path].mayBeNeeded() }
	if run.Undo.countInside(item) > 0 || slices.ContainsFunc(inside, needed) || t.callsPendingIn(run, item) {
		// An item around this one must then keep its steps too, so that each step's parent is known.
		run.noteInside(item, inside...)
		return
	}
	for _, path := range inside {
		t.forgetStep(run, path)
	}
	if t.forgetsItems && !needed(item) {
		t.forgetStep(run, item)
	}
}

// mayBeNeeded reports whether a step of an item that is done may still be asked about: by a resume, a request,
// a process or a late answer. One that has been forgotten is nil.
func (s *Step) mayBeNeeded() bool {
	if s == nil {
		return false
	}
	if !s.isShared || s.Chooses() || s.Late || s.asked || !s.AsOf.IsZero() {
		return true
	}
	return s.Effect != nil && s.Effect.State != EffectDone
}

func (t *Tree) callsPendingIn(run *Run, item string) bool {
	for _, pending := range []map[string]*Effect{t.Unsettled, t.Deferred} {
		for _, e := range pending {
			if e.Run == run.ID && (e.Step == item || Inside(e.Step, item)) {
				return true
			}
		}
	}
	return false
}

// forgetStep also lets go of the result of its call, which can still be read from the ledger.
func (t *Tree) forgetStep(run *Run, path string) {
	step := run.Steps[path]
	if step == nil {
		return
	}
	delete(run.Steps, path)
	t.bytes -= stepBytes
	if step.resultPart == partResult {
		t.bytes -= len(step.result)
	}
	if step.Effect != nil {
		t.bytes -= len(step.Effect.result)
		step.Effect.result = ""
	}
}
