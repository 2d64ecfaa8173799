// Package request takes what people and agents say about requests: answers, approvals, permits to add, and a
// person's word about a call in doubt. The gate opens requests, and decides every call that an answer lets go on.
// Start at [Inbox.Answer].
package request

import (
	"cmp"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"behest/internal/auth/people"
	"behest/internal/auth/project"
	"behest/internal/gate"
	"behest/internal/gate/limit"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Parts is what an inbox needs.
type Parts struct {
	Ledger    *ledger.Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
	Limits    *limit.Limiter
	Projects  *project.Store
	// ReadFile gives the start of a file by the rules of files.read, and Scrub takes known secrets out of a text.
	ReadFile func(path string, limit int64) ([]byte, error)
	Scrub    func(string) string
}

// Inbox says whom a request concerns, and carries out what is said to it.
type Inbox struct {
	ledger    *ledger.Ledger
	gate      *gate.Gate
	upstreams *upstream.Registry
	limits    *limit.Limiter
	projects  *project.Store
	readFile  func(path string, limit int64) ([]byte, error)
	scrub     func(string) string
	concerns  *lru.Cache[concernKey, bool]
}

// New makes an inbox.
func New(parts Parts) *Inbox {
	concerns, _ := lru.New[concernKey, bool](keptConcerns) // It fails only for a size below one.
	return &Inbox{
		ledger:    parts.Ledger,
		gate:      parts.Gate,
		upstreams: parts.Upstreams,
		limits:    parts.Limits,
		projects:  parts.Projects,
		readFile:  parts.ReadFile,
		scrub:     parts.Scrub,
		concerns:  concerns,
	}
}

// Answerable refuses to let a run, or permits of it, go on while a person who answers for them is disabled.
func Answerable(tx *ledger.Tx, run *tree.Run, permits ...*grant.Permit) error {
	names := []string{run.Issuer}
	for _, p := range permits {
		names = append(names, cmp.Or(p.AddedBy, run.Issuer))
	}
	for _, name := range slices.Compact(names) {
		person, err := people.Find(tx, name)
		if err != nil {
			return err
		}
		if person.Disabled {
			return problem.Conflict.Errorf("%s answers for this and is disabled; enable them, or revoke it and issue the task anew", name)
		}
	}
	return nil
}
