package gate

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

// outcome says where a connector's answer comes from, and what it cost. Text is the answer as JSON.
func (f *flight) outcome(result operation.Result, text string) *entry.Outcome {
	// A send whose reply was lost may have been billed, so an intent that was sent twice keeps its charges.
	first := f.effect.SentOnce()
	o := &entry.Outcome{Result: result, Void: result.IsError && f.op.Atomic && first}
	from := origin.Of(origin.External, 1)
	switch recalled := result.Recalled; {
	case f.op.Price != nil:
		from = f.effect.Call().Origins.All().Union(origin.Of(origin.Model, 1))
		o.Void = false
		if first {
			o.Unused = unused(f.effect.Intent.Charges, f.op.Used(result))
		}
	case recalled != nil && len(recalled.Origins) > 0:
		from = origin.Named(1, recalled.Origins...)
		if from[origin.Model] != 0 {
			from[origin.Inferred] = 1
		}
		o.Domains = recalled.Domains
		o.AsOf = storedAt(result)
	}
	if holdsSecret(text) {
		from[origin.Credential] = 1
	}
	o.Origins = from.Classes()
	if f.op.Domain != "" {
		o.Domains = append(slices.Clip(o.Domains), f.op.Domain)
	}
	if !result.IsError {
		o.Trusted = f.op.TrustedFields(f.effect.Call().Args)
	}
	return o
}

// unused gives what a model call reserved and did not use. Both lists have their meters in one order.
func unused(reserved, used []operation.Charge) []operation.Charge {
	var left []operation.Charge
	for i, u := range used {
		if i < len(reserved) && reserved[i].Meter == u.Meter {
			left = append(left, operation.Charge{Meter: u.Meter, Amount: reserved[i].Amount.Sub(u.Amount)})
		}
	}
	return left
}

// storedAt is when the oldest of the values in a result of memory was put there.
func storedAt(result operation.Result) (oldest time.Time) {
	for _, field := range []value.Field{"stored_at", "items[].stored_at"} {
		field.Visit(result.Structured, func(v, _ any) {
			text, _ := v.(string)
			at, _ := time.Parse(time.RFC3339, text)
			oldest = grant.Earliest(oldest, at)
		})
	}
	return oldest
}

// remembered is what memory keeps beside a value. A search gives its key back too, so the key's origins count.
func (a *Attempt) remembered() operation.Provenance {
	origins := a.Case.Call.Origins
	key := origins.Field("key").All()
	key[origin.Person] = 0
	return operation.Provenance{Origins: origins.Field("value").All().Union(key).Classes(), Domains: a.tx.Tree.Domains}
}

// secretShapes gives, by how it begins, the rest of each well-known sort of secret.
var secretShapes = func() map[string]*regexp.Regexp {
	shapes := map[string]*regexp.Regexp{}
	for rest, beginnings := range map[string]string{
		`[A-Za-z0-9_-]{20}`:                      "sk- sk_live_ rk_live_ ghp_ gho_ ghs_ github_pat_ glpat- xoxb- xoxp- AIza npm_ behest_person_ behest_key_",
		`[A-Z2-7]{16}`:                           "AKIA ASIA",
		`[A-Z ]*PRIVATE KEY`:                     "-----BEGIN",
		`[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]+\.`: "eyJ",
		`[a-z0-9_]{12,24}_[0-9a-f]{40}`:          "behest_run_",
	} {
		for beginning := range strings.FieldsSeq(beginnings) {
			shapes[beginning] = regexp.MustCompile(`(?:^|[^A-Za-z0-9]|\\[nrt])` + beginning + rest)
		}
	}
	return shapes
}()

// holdsSecret reports whether text looks as if it does. That labels a value, and never changes it.
func holdsSecret(text string) bool {
	for beginning, shape := range secretShapes {
		if strings.Contains(text, beginning) && shape.MatchString(text) {
			return true
		}
	}
	return false
}
