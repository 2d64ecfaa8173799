package gate

import (
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/pace"
	"behest/internal/record/entry"
)

// giveWay is how soon a call asks again when a free turn is kept for another run.
const giveWay = 100 * time.Millisecond

// Turn says whether a tree may have one of the free turns at something that runs share, by the line that they
// wait in on this node. What is a connector, perhaps with a record after a space. A tree that takes the turn must call [Gate.Took].
func (g *Gate) Turn(tx *ledger.Tx, what string, free int) bool {
	g.mu.Lock()
	line := g.lines[what]
	if line == nil && free <= 0 {
		line = &pace.Line{}
		g.lines[what] = line
	}
	// A line's patience is about how fast this process is, so it goes by the machine's clock.
	mine := line == nil || line.Ask(tx.Tree.ID, free, time.Now())
	g.mu.Unlock()
	if !mine && free > 0 {
		name, _, _ := strings.Cut(what, " ")
		subject := repair(shared, name)
		subject.Run = entry.RunID(tx.Tree.ID)
		g.note(subject, map[string]any{"why": "it gave way to runs that had waited longer"})
	}
	return mine
}

// Took sends a tree to the back of a line.
func (g *Gate) Took(tx *ledger.Tx, what string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if line := g.lines[what]; line != nil && line.Leave(tx.Tree.ID) {
		delete(g.lines, what)
	}
}
