package load

import (
	"maps"

	"behest/internal/kernel/operation"
)

// netTraits adds what holds of net whatever the operator says: it is outward, and a
// connection in doubt has died with its client, so nobody need be asked about it.
func netTraits(written map[string]operation.Traits) map[string]operation.Traits {
	all := map[string]operation.Traits{"*": {}}
	maps.Copy(all, written)
	for name, traits := range all {
		traits.Outward, traits.OnDoubt = true, operation.Doubt{Policy: operation.DoubtIndeterminate}
		all[name] = traits
	}
	return all
}
