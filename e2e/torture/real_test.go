//go:build linux && real

package main

import (
	"os"
	"testing"
)

// TestMain lets the network's form start this program again, in its namespaces.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestRealTorture(t *testing.T) {
	for name, o := range map[string]options{
		"on SQLite":                         {database: sqlite, kills: 40},
		"on three nodes":                    {database: postgres, kills: 30},
		"a resend in doubt is caught":       {database: sqlite, kills: 40, mutant: "resend"},
		"across a network":                  {database: network, laps: 1},
		"an asynchronous standby is caught": {database: network, laps: 1, mutant: "async"},
		"a free retry is caught":            {database: sqlite, kills: 1, mutant: "retry"},
	} {
		t.Run(name, func(t *testing.T) {
			if o.database == network && os.Geteuid() != 0 {
				t.Skip("only root can make network namespaces")
			}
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
