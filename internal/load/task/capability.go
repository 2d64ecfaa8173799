package task

import (
	"fmt"
	"maps"

	"behest/internal/kernel/grant"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// Capability mints the grant of one invocation from its Act's permits and budget, and its own
// input. Relative paths start at dir. A model's first permit is for the model itself.
func Capability(c *act.Contract, input map[string]any, dir string, env Env) (*grant.Grant, error) {
	// An input that is left out is null, never unknown: a limit that read an unknown one would be dropped.
	inputs := &syntax.Inputs{Values: map[string]any{}}
	for name := range c.Input.Properties() {
		inputs.Names = append(inputs.Names, name)
		inputs.Values[name] = nil
	}
	maps.Copy(inputs.Values, input)
	r := env.reader(syntax.Options{Path: c.Name, Dir: dir, Place: c.Line}).withInputs(inputs)
	grants := r.grants(permit.Act, permit.Names{AnyAct: true})

	minted := &grant.Grant{Permits: []*grant.Permit{}, Input: inputs.Values}
	if c.Model != nil {
		minted.Permits = append(minted.Permits, &grant.Permit{Name: "(model)", Op: c.Model.Op(), Ops: []string{c.Model.Op()}})
	}
	written := syntax.NodeOf(c.Grant, c.Name, 0)
	minted.Permits = append(minted.Permits, grants.Permits(written.Get("permits"))...)
	minted.Budget = grants.Budget(written.Get("budget"))
	if r.Failed() {
		return nil, fmt.Errorf("%s gets no capability: %s", c.Name, r.Problems()[0].Message)
	}
	return minted, nil
}
