package tree

import (
	"crypto/sha256"
	"time"

	"behest/internal/kernel/origin"
)

// Most calls and steps end alike, so those that have ended share one copy of their details. [Tree.Apply] gives
// each that an entry may change a copy of its own first, and has it share again afterwards.

// maxShared bounds the distinct details of each sort that are remembered for sharing.
const maxShared = 256

// shared holds details by their content.
type shared struct {
	effects map[effectFacts]*effectDetails
	steps   map[stepFacts]*stepDetails
	// parts holds those of tasks, by the digest of their text, and bytes is what sharing them has saved. See siblings.go.
	parts map[[sha256.Size]byte]any
	bytes int
}

func newShared() shared {
	return shared{effects: map[effectFacts]*effectDetails{}, steps: map[stepFacts]*stepDetails{}, parts: map[[sha256.Size]byte]any{}}
}

// editEffect makes an effect safe to change. It may be nil.
func (t *Tree) editEffect(e *Effect) *Effect {
	if e != nil && e.isShared {
		e.effectDetails = &effectDetails{effectFacts: e.effectFacts}
		t.bytes += detailsBytes
	}
	return e
}

// shareEffect has a settled effect share its details, unless there is something particular in them.
func (t *Tree) shareEffect(e *Effect) {
	if e == nil || e.isShared || e.Pending() {
		return
	}
	if e.Request != nil || e.Question != nil || e.Child != nil || e.Check != nil || e.Verifies != nil || e.Intent != nil {
		return
	}
	if len(e.reasons)+len(e.Approvals)+len(e.Unspent)+len(e.OpenCharges)+len(e.Voided)+len(e.Kept) > 0 {
		return
	}
	e.Sent = time.Time{}
	e.Deadline = time.Time{}
	e.Key = ""
	e.callSize = 0
	alike := t.shared.effects[e.effectFacts]
	if alike == nil {
		if len(t.shared.effects) == maxShared {
			clear(t.shared.effects)
		}
		e.isShared = true
		t.shared.effects[e.effectFacts] = e.effectDetails
		return
	}
	e.effectDetails = alike
	t.bytes -= detailsBytes
}

// editStep makes a step safe to change. It may be nil.
func (t *Tree) editStep(s *Step) *Step {
	if s != nil && s.isShared {
		s.stepDetails = &stepDetails{stepFacts: s.stepFacts}
		t.bytes += detailsBytes
	}
	return s
}

// shareStep has a step that ended well at its first attempt share its details. None of its calls can be decided again.
func (t *Tree) shareStep(s *Step) {
	if s == nil || s.isShared || s.State == StepRunning || s.State == StepFailed || s.Attempt > 0 {
		return
	}
	if s.Fault != nil || s.Worst != nil || s.cause != nil || s.Child != nil || s.Recorded != nil || s.Request != nil {
		return
	}
	if len(s.Trail)+len(s.Active) > 0 {
		return
	}
	if s.Capability != nil {
		delete(t.usage, s.Capability.ID)
		s.Capability = nil
	}
	s.Deadline = time.Time{}
	s.Until = time.Time{}
	s.Launched = time.Time{}
	s.Ran = 0
	s.Uncharged = nil
	s.Seen = origin.Set{}
	alike := t.shared.steps[s.stepFacts]
	if alike == nil {
		if len(t.shared.steps) == maxShared {
			clear(t.shared.steps)
		}
		s.isShared = true
		t.shared.steps[s.stepFacts] = s.stepDetails
		return
	}
	s.stepDetails = alike
	t.bytes -= detailsBytes
}
