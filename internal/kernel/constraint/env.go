package constraint

import (
	"fmt"
	"strings"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// Env is what a test knows beside the value, and what it finds out.
type Env struct {
	Now     time.Time
	History History
	Vars    expr.Vars
	// Budget is charged for each test. If it is nil, the first check gives it one. Once it has run out, every result is Unclear.
	Budget *work.Budget
	// Explain asks for every miss, in Notes, where a test would stop at the first.
	Explain bool
	Notes   []string
	// AnyOrigin lets every `origin` hold.
	AnyOrigin bool
	// Rows holds, by argument, the row that each `from` matched.
	Rows map[string]any
	// Err is set when a pattern, a `from` or its `where` cannot be evaluated.
	Err error

	path []string
	// links holds those of each text that has been searched for them.
	links map[string][]link
}

// Limits on Notes: their count, and the characters of each.
const (
	maxNotes      = 20
	maxNoteLength = 2000
)

// wantsNote reports whether a miss is to be put into words, which can cost more than finding it.
func (env *Env) wantsNote() bool {
	return env.Explain && len(env.Notes) < maxNotes && env.Budget.Err() == nil
}

func (env *Env) note(format string, args ...any) {
	note := strings.Join(env.path, ".") + " " + fmt.Sprintf(format, args...)
	env.Notes = append(env.Notes, value.Shorten(note, maxNoteLength))
	// A constraint's words are copied once for each one that holds it.
	env.Budget.Spend(value.MaxDepth * len(note) / 4)
}

// noteAt is note for a field of the value.
func (env *Env) noteAt(key, text string) {
	env.path = append(env.path, key)
	env.note("%s", text)
	env.path = env.path[:len(env.path)-1]
}

// noteMiss notes what a value must be.
func (env *Env) noteMiss(v any, mustBe string) {
	if env.Budget.Spend(4 * value.Size(v)) {
		env.note("is %s, but must be %s", value.Brief(v), mustBe)
	}
}

// afford makes a test if the budget has so many steps for it.
func (env *Env) afford(steps int, test func() Result) Result {
	if !env.Budget.Spend(steps) {
		return Unclear
	}
	return test()
}

// matched is the result of a pattern's match.
func (env *Env) matched(matches bool, err error) Result {
	if err != nil {
		env.Err = err
		return Unclear
	}
	return fitsIf(matches)
}
