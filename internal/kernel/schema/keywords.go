package schema

import (
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"behest/internal/kernel/pattern"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// uniqueItems is that keyword in linear time. The validator's own hashes [[],[]] and [[[]]] alike, and compares each pair of such items.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	list, _ := v.([]any)
	seen := map[string]int{}
	for i, item := range list {
		digest := value.DigestOfKey("", item)
		if earlier, found := seen[digest]; found {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{earlier, i}})
			return
		}
		seen[digest] = i
	}
}

// regexp is a pattern of a schema. It keeps no program, and an [estimate] has paid for each of its matches.
type regexp struct {
	source string
	// unreadable is only ever true of an upstream's pattern, which then matches everything.
	unreadable func() bool
}

func newRegexp(source string, by writer) (*regexp, error) {
	check := sync.OnceValue(func() error { return pattern.CheckSyntax(source, work.Unlimited()) })
	if by == authored && check() != nil {
		return nil, check()
	}
	return &regexp{source: source, unreadable: func() bool { return check() != nil }}, nil
}

func (r *regexp) String() string { return r.source }

func (r *regexp) MatchString(text string) bool {
	if r.unreadable() {
		return true
	}
	matched, _ := pattern.Match(r.source, text, work.Unlimited()) // It is readable, and has no limit to pass.
	return matched
}
