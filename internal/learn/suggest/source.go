package suggest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/record/entry"
)

// place is a field of a result.
type place struct {
	call    *call
	field   value.Field
	trusted bool
}

// sightings holds, by value, the places at which a tree has seen it.
type sightings map[string][]place

// maxPlaces bounds those kept for one value. One that turns up everywhere came from nowhere in particular.
const maxPlaces = 64

// leaves visits each value that is distinctive enough to be traced, with its field.
func leaves(v any, field string, found func(field value.Field, key string)) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if key != "" && !strings.ContainsAny(key, ".[]") {
				leaves(v[key], strings.TrimPrefix(field+"."+key, "."), found)
			}
		}
	case []any:
		for _, item := range v {
			leaves(item, field+value.EachItem, found)
		}
	case string:
		if len(v) >= 2 && len(v) <= 300 {
			found(value.Field(field), value.Key(v))
		}
	case value.Number:
		found(value.Field(field), value.Key(v))
	}
}

func (s sightings) add(c *call, outcome *entry.Outcome) {
	// What a model or memory says confers nothing.
	if connector, _ := operation.Split(c.op.Name); c.op.Price != nil || connector == config.Memory {
		return
	}
	echoed := map[string]bool{}
	leaves(c.args, "", func(_ value.Field, key string) { echoed[key] = true })
	leaves(outcome.Result.Fields(), "", func(field value.Field, key string) {
		trusted := slices.ContainsFunc(outcome.Trusted, func(t value.Field) bool {
			return t == field || strings.HasPrefix(string(field), string(t)+".") || strings.HasPrefix(string(field), string(t)+"[")
		})
		if at := (place{c, field, trusted}); !echoed[key] && field.Valid() && len(s[key]) < maxPlaces && !slices.Contains(s[key], at) {
			s[key] = append(s[key], at)
		}
	})
}

// of gives the places so far of the values in some arguments.
func (s sightings) of(args map[string]any) map[string][]place {
	places := map[string][]place{}
	leaves(args, "", func(_ value.Field, key string) { places[key] = slices.Clip(s[key]) })
	return places
}

// origin is a field that gave every one of an argument's values.
type origin struct {
	op      *operation.Spec
	field   value.Field
	calls   []*call
	trusted bool
}

// originOf finds the best: one that no outsider can write, then one that takes the fewest distinct calls.
func originOf(samples []sample) *origin {
	var all []*origin
	for i, s := range samples {
		var still []*origin
		for _, at := range s.call.places[value.Key(s.v)] {
			same := func(o *origin) bool {
				return o.op.Name == at.call.op.Name && o.field == at.field && o.trusted == at.trusted
			}
			o := &origin{op: at.call.op, field: at.field, trusted: at.trusted}
			j := slices.IndexFunc(all, same)
			if slices.ContainsFunc(still, same) || j < 0 && i > 0 {
				continue
			}
			if j >= 0 {
				o = all[j]
			}
			still = append(still, o)
			if !slices.ContainsFunc(o.calls, func(c *call) bool { return c.fingerprint() == at.call.fingerprint() }) {
				o.calls = append(o.calls, at.call)
			}
		}
		all = still
	}
	if all == nil {
		return nil
	}
	rank := func(o *origin) int {
		if o.trusted {
			return 0
		}
		return 1
	}
	depth := func(o *origin) int { return strings.Count(string(o.field), value.EachItem) }
	// A field of a table's rows is more likely a register than a lone field is.
	return slices.MinFunc(all, func(a, b *origin) int {
		return cmp.Or(rank(a)-rank(b), len(a.calls)-len(b.calls), depth(b)-depth(a))
	})
}

// from writes the constraint, holding the earlier call to the arguments that it had.
func (d *draft) from(o *origin) *yaml.Node {
	from := mapping("op", text(o.op.Name))
	if args := d.arguments(o.calls, prior{}, unsourced); len(args.Content) > 0 {
		set(from, "args", args)
	}
	set(from, "field", text(string(o.field)))
	return from
}
