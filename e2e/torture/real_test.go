//go:build linux && real

package main

import "testing"

func TestRealTorture(t *testing.T) {
	for name, o := range map[string]options{
		"on SQLite":                   {database: sqlite, kills: 40},
		"on three nodes":              {database: postgres, kills: 30},
		"a resend in doubt is caught": {database: sqlite, kills: 40, mutant: "resend"},
		"a free retry is caught":      {database: sqlite, kills: 1, mutant: "retry"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o.seed = 1
			o.freezeEvery = 50
			o.brief = true
			o.out = t.Output()
			if err := run(t.Context(), o); err != nil {
				t.Fatal(err)
			}
		})
	}
}
