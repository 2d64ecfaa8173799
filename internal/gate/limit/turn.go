package limit

import (
	"maps"
	"strings"
	"time"

	"behest/internal/record/entry"
)

// Turn says whether a tree may have one of the free turns at something that runs share, by the line that they wait
// in on this node. What is a connector, perhaps with a record after a space. A tree that takes the turn must call [Limiter.Took].
func (l *Limiter) Turn(tree, what string, free int) bool {
	mine := l.ask(tree, what, free)
	if !mine && free > 0 {
		connector, _, _ := strings.Cut(what, " ")
		l.parts.GaveWay(connector, entry.RunID(tree))
	}
	return mine
}

func (l *Limiter) ask(tree, what string, free int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines[what] == nil {
		if free > 0 {
			return true
		}
		l.lines[what] = &line{}
	}
	// A line's patience is about how fast this process is, so it goes by the machine's clock.
	return l.lines[what].Ask(tree, free, time.Now())
}

// Took sends a tree to the back of a line.
func (l *Limiter) Took(tree, what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.lines[what]
	if waiting == nil {
		return
	}
	if empty := waiting.Leave(tree); empty {
		delete(l.lines, what)
	}
}

// Sweep forgets the lines in which nobody waits any more.
func (l *Limiter) Sweep() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.lines, func(_ string, waiting *line) bool { return waiting.Deserted(time.Now()) })
}
