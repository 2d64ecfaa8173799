package recheck

import (
	"math"
	"slices"
	"sync"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
)

// termsCache holds the rules and roles of earlier versions of the operator's file, to tell which of today's are new.
type termsCache struct {
	// byVersion holds a [decision.Terms] for each version that has been asked for.
	byVersion sync.Map
	reading   sync.Mutex
}

// unreadTerms ends a transaction that needs a version which has to be read first, since that can take a while.
type unreadTerms struct{ version string }

func (u unreadTerms) Error() string {
	return "version " + u.version + " of the operator's file has not been read"
}

func (c *termsCache) find(version string) (decision.Terms, error) {
	terms, known := c.byVersion.Load(version)
	if !known {
		return nil, unreadTerms{version}
	}
	return terms.(decision.Terms), nil
}

// read looks a version up in the home's tree. One that is not there has no terms, so all of today's count as new.
func (c *termsCache) read(l *ledger.Ledger, version string) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	if _, known := c.byVersion.Load(version); known {
		return nil
	}
	var edits []int64
	err := l.Entries(entry.HomeTree, 1, math.MaxInt64, func(e entry.Entry) {
		if e.Kind == entry.HomeConfigured {
			edits = append(edits, e.Seq)
		}
	})
	if err != nil {
		return err
	}
	for _, seq := range slices.Backward(edits) {
		records, err := l.Records(entry.HomeTree, seq-1, 1)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			continue // It is numbered past the tree's head, so Behest did not write it.
		}
		var recorded struct {
			World config.Snapshot `json:"world"`
		}
		if value.Decode(records[0].Payload, &recorded) == nil && recorded.World.Version == version {
			c.byVersion.Store(version, termsOf(recorded.World.Config()))
			return nil
		}
	}
	c.byVersion.Store(version, decision.Terms{})
	return nil
}

func termsOf(config *config.Config) decision.Terms {
	roles := map[string]*grant.Grant{}
	for name, role := range config.Roles {
		roles[decisioninput.RoleLink+name] = role
	}
	return decision.TermsOf(config.Policy, roles)
}
