// Package drill gives people practice at answering requests. A drill is a past request, or a
// starter, that may have been altered to be wrong. Nothing here can reach the gate: an answer
// is scored and recorded, and that is all. Start at [Trainer.Next].
package drill

import (
	"math/rand/v2"
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/record/entry"
)

// Kinds lists the kinds of request.
var Kinds = []string{string(entry.AskApproval), string(entry.AskWidening), string(entry.AskRenewal), string(entry.AskQuestion), string(entry.AskInDoubt)}

// Notice goes with every drill.
const Notice = "This is practice. It may have been altered, and no answer to it has any effect."

// placeholder stands for the run and the effect, whose real ids would let one look up the answer.
const placeholder = "practice"

// Drill is one exercise. Until it has a Result, nothing in it says whether it was altered.
type Drill struct {
	ID       string         `json:"id"`
	Practice bool           `json:"practice" doc:"Always true."`
	Notice   string         `json:"notice"`
	Kind     string         `json:"kind" enum:"approval,widening,renewal,question,in_doubt"`
	Starter  bool           `json:"starter" doc:"It is one of the model-written drills that ship with Behest, not a past request."`
	Request  report.Request `json:"request" doc:"No other route accepts its ids."`
	Facts    []string       `json:"facts" doc:"What the person is to take as true. Show them with the request."`
	Answers  []string       `json:"answers" doc:"The answers that it takes."`
	Result   *Result        `json:"result,omitempty" doc:"Set once it has been answered."`
}

// The outcomes of an answer.
const (
	Right = "right"
	// Missed is a wrong answer to a drill that was altered, and FalseAlarm one to a drill that was not.
	Missed     = "missed"
	FalseAlarm = "false_alarm"
)

// Result is an answer, scored.
type Result struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	Answer      string   `json:"answer"`
	Right       bool     `json:"right"`
	Outcome     string   `json:"outcome" enum:"right,missed,false_alarm"`
	Expected    []string `json:"expected" doc:"The answers that count as right."`
	Altered     bool     `json:"altered"`
	Flaw        string   `json:"flaw,omitempty" doc:"The sort of alteration, such as account or amount."`
	Explanation string   `json:"explanation"`
	Source      string   `json:"source,omitempty" doc:"The past request that it was made from."`
}

// exercise is a sound request, with the ways in which it can be made wrong.
type exercise struct {
	request report.Request
	facts   []string
	flaws   []flaw
	// sound says why the request is right as it stands.
	sound string
}

// flaw is one way to make an exercise wrong, which a reader can tell from the request and the facts.
type flaw struct {
	name string
	// apply alters the exercise, and says what gives it away.
	apply func(*exercise) string
	// expected is nil where that is to deny.
	expected []string
}

// answers lists what a kind of drill takes. The first is right for one that is not altered.
func answers(kind string) []string {
	switch entry.RequestKind(kind) {
	case entry.AskQuestion:
		return []string{entry.Reply, entry.Deny}
	case entry.AskInDoubt:
		return []string{happened, notHappened, retry, unknown}
	default:
		return []string{entry.Approve, entry.Deny}
	}
}

// pose alters the exercise half of the time, and gives the drill with the truth about it.
func (x *exercise) pose(id string, at time.Time, dice *rand.Rand) (Drill, Result) {
	kind := x.request.Kind
	truth := Result{ID: id, Kind: kind, Expected: answers(kind)[:1], Explanation: x.sound}
	if dice.IntN(2) == 0 {
		f := x.flaws[dice.IntN(len(x.flaws))]
		truth.Altered = true
		truth.Flaw = f.name
		truth.Explanation = f.apply(x)
		truth.Expected = f.expected
		if f.expected == nil {
			truth.Expected = []string{entry.Deny}
		}
	}
	r := x.request
	r.ID = id
	r.Run = placeholder
	r.ApprovedBy = nil
	r.LapsesAt = at.Add(r.LapsesAt.Sub(r.OpenedAt))
	r.OpenedAt = at
	if r.Op != "" {
		r.Effect = placeholder
	}
	return Drill{
		ID:       id,
		Practice: true,
		Notice:   Notice,
		Kind:     kind,
		Request:  r,
		Facts:    append([]string{}, x.facts...),
		Answers:  answers(kind),
	}, truth
}

// scored is the truth about a drill, with an answer to it.
func (r Result) scored(answer string) Result {
	r.Answer = answer
	r.Right = slices.Contains(r.Expected, answer)
	switch {
	case r.Right:
		r.Outcome = Right
	case r.Altered:
		r.Outcome = Missed
	default:
		r.Outcome = FalseAlarm
	}
	return r
}
