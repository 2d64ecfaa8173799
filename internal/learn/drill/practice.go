package drill

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/auth/people"
	"behest/internal/store"
)

// Practice is how much one person has practised.
type Practice struct {
	Person string  `json:"person"`
	Next   string  `json:"next" doc:"The kind that they have gone longest without."`
	Kinds  []Tally `json:"kinds" doc:"All five, the most neglected first."`
}

// Tally is a person's answers to one kind of drill.
type Tally struct {
	Kind        string    `json:"kind"`
	Answered    int       `json:"answered"`
	Right       int       `json:"right"`
	Missed      int       `json:"missed" doc:"Wrong answers to drills that were altered."`
	FalseAlarms int       `json:"false_alarms" doc:"Wrong answers to drills that were not."`
	LastAt      time.Time `json:"last_at,omitzero"`

	// last orders answers that share a time.
	last int64
}

// Practice adds up a person's answers.
func (tr *Trainer) Practice(p people.Person) (Practice, error) {
	tallies := make([]Tally, len(Kinds))
	for i, kind := range Kinds {
		tallies[i].Kind = kind
	}
	var kind, outcome string
	var n int
	var last, at int64
	const query = `SELECT kind, outcome, count(*), max(entry), max(answered_at) FROM drills
		WHERE person = $1 AND answer <> '' GROUP BY kind, outcome`
	err := store.Each(tr.tables, query, []any{p.Name}, []any{&kind, &outcome, &n, &last, &at}, func() error {
		t := &tallies[slices.Index(Kinds, kind)]
		t.Answered += n
		switch outcome {
		case Right:
			t.Right = n
		case Missed:
			t.Missed = n
		default:
			t.FalseAlarms = n
		}
		if last > t.last {
			t.last = last
			t.LastAt = time.UnixMicro(at).UTC()
		}
		return nil
	})
	slices.SortStableFunc(tallies, func(a, b Tally) int { return cmp.Compare(a.last, b.last) })
	return Practice{Person: p.Name, Next: tallies[0].Kind, Kinds: tallies}, err
}
