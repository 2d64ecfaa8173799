package tree

// An entry's [entry.Subject.State] is text, whose type follows from the entry's kind.

// RunState is where a run stands.
type RunState string

// The states of a run. In the last four it has ended.
const (
	RunRunning      RunState = "running"
	RunWaiting      RunState = "waiting"
	RunCompensating RunState = "compensating"
	RunDone         RunState = "done"
	RunFailed       RunState = "failed"
	RunCancelled    RunState = "cancelled"
	RunRevoked      RunState = "revoked"
)

// StepState is where a step stands. A step that has met a fault is running until the fault has been dealt with.
type StepState string

// The states of a step.
const (
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
	StepSkipped StepState = "skipped"
)

// EffectState is where a call stands.
type EffectState string

// The states of a call. In the first three it is pending.
const (
	EffectWaiting  EffectState = "waiting" // held for a person, or deferred
	EffectInFlight EffectState = "in_flight"
	EffectInDoubt  EffectState = "in_doubt"
	EffectDone     EffectState = "done"
	EffectFailed   EffectState = "failed"
	EffectDenied   EffectState = "denied"
	EffectInvalid  EffectState = "invalid"
)

// RequestState is where a request stands.
type RequestState string

// The states of a request.
const (
	RequestOpen     RequestState = "open"
	RequestApproved RequestState = "approved"
	RequestDenied   RequestState = "denied"
	RequestAnswered RequestState = "answered"
	RequestLapsed   RequestState = "lapsed"
	RequestClosed   RequestState = "closed" // its run ended, or its reason went away
)

// Some entries carry a mark in place of a state.
const (
	// Judging marks the start of an invocation whose judge has yet to admit it.
	Judging = "judging"
	// DoubtClosed marks a doubt that will not be taken up again.
	DoubtClosed = "closed"
	// ProcessWaiting marks the end of a process that is to be started again, once what it waits for has come.
	ProcessWaiting = "waiting"
)
