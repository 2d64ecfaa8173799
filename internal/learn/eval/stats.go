package eval

import (
	"context"
	"time"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/store"
)

// Tally counts the invocations of one version of an Act.
type Tally struct {
	Act             string    `json:"act"`
	Version         string    `json:"version"`
	Invocations     int       `json:"invocations"`
	Admitted        int       `json:"admitted"`
	Refused         int       `json:"refused"`
	FalselyAccepted int       `json:"falsely_accepted" doc:"Admitted and labelled wrong, unless it failed."`
	FalselyRefused  int       `json:"falsely_refused" doc:"Refused and labelled wrong."`
	Failed          int       `json:"failed"`
	DeniedByPolicy  int       `json:"denied_by_policy" doc:"The gate denied one of its calls: by a rule, a role, a grant or its capability."`
	Labelled        int       `json:"labelled"`
	FirstAt         time.Time `json:"first_at"`
	LastAt          time.Time `json:"last_at"`
}

// Stats counts the invocations of one Act or, given "", of all, in the runs that a person governs. An Act's versions come oldest first.
func (s *Store) Stats(ctx context.Context, p people.Person, name string) ([]Tally, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	all := []Tally{}
	var t Tally
	var first, last int64
	const query = `SELECT act, version, count(*),
			count(*) FILTER (WHERE admitted),
			count(*) FILTER (WHERE outcome = $4),
			count(*) FILTER (WHERE label = $6 AND admitted AND outcome <> $5),
			count(*) FILTER (WHERE label = $6 AND outcome = $4),
			count(*) FILTER (WHERE outcome = $5),
			count(*) FILTER (WHERE denied),
			count(*) FILTER (WHERE label <> ''),
			min(started_at), max(started_at)
		FROM invocations WHERE ` + governed + ` AND $3 IN ('', act) GROUP BY act, version ORDER BY act, min(started_at)`
	args := []any{access.May(p, access.ListAll, ""), p.Name, name, Refused, Failed, Wrong}
	columns := []any{
		&t.Act, &t.Version, &t.Invocations, &t.Admitted, &t.Refused, &t.FalselyAccepted, &t.FalselyRefused,
		&t.Failed, &t.DeniedByPolicy, &t.Labelled, &first, &last,
	}
	err := store.Each(s.tables, query, args, columns, func() error {
		t.FirstAt = time.UnixMicro(first).UTC()
		t.LastAt = time.UnixMicro(last).UTC()
		all = append(all, t)
		return nil
	})
	return all, err
}
