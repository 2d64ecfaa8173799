package index

import (
	"strings"
	"testing"
)

var statements = map[string]bool{
	`SELECT id, kind FROM drills WHERE person = $1 ORDER BY offered_at, id`:        true,
	`INSERT INTO drills (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET kind = $2`: true,
	`UPDATE drills SET answer = $1, outcome = $2 RETURNING id`:                     true,
	`SELECT (SELECT count(*) FROM drills), (SELECT count(*) FROM drill_sources)`:   true,
	`SELECT 1 FROM (SELECT id FROM drills) JOIN drill_sources ON source = request`: true,

	`SELECT name FROM people`:                           false,
	`SELECT name from people`:                           false,
	`SELECT 1 FROM drills JOIN people ON name = person`: false,
	`SELECT 1 FROM drills, people`:                      false,
	`SELECT 1 FROM drills AS d, people`:                 false,
	`SELECT 1 FROM (people)`:                            false,
	`SELECT 1 FROM (SELECT name FROM people)`:           false,
	`SELECT 1 FROM drills.people`:                       false,
	`SELECT 1 FROM"people"`:                             false,
	`SELECT 1 INTO people FROM drills`:                  false,
	`INSERT INTO people SELECT * FROM drills`:           false,
	`UPDATE people SET role = 'owner'`:                  false,
	`UPDATE OR REPLACE people SET role = 'owner'`:       false,
	`UPDATE /* drills */ people SET role = 'owner'`:     false,
	`DELETE FROM drills USING people`:                   false,
	`DELETE FROM drills; DROP INDEX runs_newest`:        false,
	`DROP TABLE drills`:                                 false,
	``:                                                  false,
}

func TestWhichStatementsAnOwnerMayRun(t *testing.T) {
	for query, allowed := range statements {
		if err := Drills.check(query); (err == nil) != allowed {
			t.Errorf("%s: got %v, want allowed = %v", query, err, allowed)
		}
	}
}

func FuzzAnAllowedWriteGoesToAnOwnTable(f *testing.F) {
	for query := range statements {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		if Drills.check(query) != nil || strings.HasPrefix(query, "SELECT") {
			return
		}
		rest := query
		for _, verb := range []string{"INSERT INTO", "DELETE FROM", "UPDATE"} {
			rest = strings.TrimPrefix(rest, verb)
		}
		rest = strings.TrimSpace(rest)
		// No database takes a subquery as the target of a write.
		if !strings.HasPrefix(rest, "drill") && !strings.HasPrefix(rest, "(") {
			t.Errorf("%q was allowed", query)
		}
	})
}
