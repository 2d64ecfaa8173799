package gate

import "behest/internal/upstream"

// Temporary: these go once their last callers are free to be edited.

const Throttled = upstream.Throttled

var LoginNeeded = upstream.LoginNeeded

func (g *Gate) Health() ([]upstream.Health, error) { return g.upstreams.Health() }
