package load

import (
	"fmt"
	"maps"

	"behest/internal/kernel/grant"
	"behest/internal/record/act"
)

// Capability mints the grant of one invocation from its Act's permits and budget, and its own
// input. Relative paths start at dir. A model's first permit is for the model itself.
func Capability(c *act.Contract, input map[string]any, dir string, s Setting) (*grant.Grant, error) {
	g := s.grants(c.Name)
	g.base, g.line, g.input = dir, c.Line, &inputs{values: map[string]any{}}
	// An input that is left out is null, never unknown: a limit that read an unknown one would be dropped.
	for name := range c.Input.Properties() {
		g.input.names, g.input.values[name] = append(g.input.names, name), input[name]
	}
	maps.Copy(g.input.values, input)
	minted := g.capability(nodeOf(c.Grant, c.Name, 0), c)
	if len(g.problems) > 0 {
		return nil, fmt.Errorf("%s gets no capability: %s", c.Name, g.problems[0].Message)
	}
	return minted, nil
}

func (g *grants) capability(n *node, c *act.Contract) *grant.Grant {
	minted := &grant.Grant{Permits: []*grant.Permit{}, Input: g.input.values}
	if g.timeless = true; c.Model != nil {
		minted.Permits = append(minted.Permits, &grant.Permit{Name: "(model)", Op: c.Model.Op(), Ops: []string{c.Model.Op()}})
	}
	minted.Permits, minted.Budget = append(minted.Permits, g.permits(n.get("permits"))...), g.budget(n.get("budget"))
	return minted
}
