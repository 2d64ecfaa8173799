package bounds

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/expr"
	"behest/internal/record/entry"
)

// Gap is a limit that a checked task's grant leaves out, since it reads an input that was not given.
type Gap struct {
	Permit string   `json:"permit,omitempty"`
	Key    string   `json:"key" enum:"args,times,expires,idle,budget"`
	Arg    string   `json:"arg,omitempty"`
	Meter  string   `json:"meter,omitempty"`
	Inputs []string `json:"inputs"`
}

// Words stands in the limit's place.
func (g Gap) Words() string { return "(depends on --input " + strings.Join(g.Inputs, ", ") + ")" }

// gaps is what a draft lacks.
type gaps struct {
	// missing names the inputs that have no value.
	missing []string
	limits  []Gap
}

// gapsOf reads a draft's source, since the draft itself keeps no trace of what it left out.
func gapsOf(draft *entry.Issued) (gaps, error) {
	var file struct {
		Input, Budget map[string]yaml.Node
		Expires, Idle yaml.Node
		Permits       []struct {
			Args                 map[string]yaml.Node
			Times, Expires, Idle yaml.Node
		}
	}
	g := gaps{missing: []string{}, limits: []Gap{}}
	if err := yaml.Unmarshal([]byte(draft.Source), &file); err != nil {
		return g, err
	}
	for _, name := range slices.Sorted(maps.Keys(file.Input)) {
		if _, given := draft.Grant.Input[name]; !given {
			g.missing = append(g.missing, name)
		}
	}
	note := func(gap Gap, n yaml.Node) {
		gap.Inputs = g.among(refsIn(&n))
		if gap.Inputs != nil {
			g.limits = append(g.limits, gap)
		}
	}
	note(Gap{Key: "expires"}, file.Expires)
	note(Gap{Key: "idle"}, file.Idle)
	for _, meter := range slices.Sorted(maps.Keys(file.Budget)) {
		note(Gap{Key: "budget", Meter: meter}, file.Budget[meter])
	}
	for i, written := range file.Permits {
		permit := draft.Grant.Permits[i].Name
		for _, arg := range slices.Sorted(maps.Keys(written.Args)) {
			note(Gap{Permit: permit, Key: "args", Arg: arg}, written.Args[arg])
		}
		note(Gap{Permit: permit, Key: "times"}, written.Times)
		note(Gap{Permit: permit, Key: "expires"}, written.Expires)
		note(Gap{Permit: permit, Key: "idle"}, written.Idle)
	}
	return g, nil
}

func refsIn(n *yaml.Node) (refs []expr.Ref) {
	if n.Alias != nil {
		return refsIn(n.Alias)
	}
	parts, _ := expr.Split(n.Value)
	for _, part := range parts {
		refs = append(refs, part.Expr.Refs()...)
	}
	for _, inner := range n.Content {
		refs = append(refs, refsIn(inner)...)
	}
	return refs
}

// among names the missing inputs that refs may read.
func (g gaps) among(refs []expr.Ref) (names []string) {
	for _, name := range g.missing {
		if slices.ContainsFunc(refs, func(r expr.Ref) bool { return r.Root == "input" && (r.Key(0) == name || r.Key(0) == "") }) {
			names = append(names, name)
		}
	}
	return names
}

// inputs names the missing inputs that one limit reads.
func (g gaps) inputs(of Gap) []string {
	for _, gap := range g.limits {
		if gap.Permit == of.Permit && gap.Key == of.Key && gap.Arg == of.Arg && gap.Meter == of.Meter {
			return gap.Inputs
		}
	}
	return nil
}
