package pattern

import (
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"behest/internal/kernel/work"
)

// Match reports whether a regular expression matches some part of text.
func Match(source, text string, budget *work.Budget) (bool, error) {
	return match(source, text, anyPart, budget)
}

// MatchWhole reports whether a regular expression matches all of text.
func MatchWhole(source, text string, budget *work.Budget) (bool, error) {
	return match(source, text, whole, budget)
}

// extent is how much of a text must match.
type extent int

const (
	anyPart extent = iota
	whole
)

func match(source, text string, extent extent, budget *work.Budget) (bool, error) {
	p, err := load(source, budget)
	if err != nil {
		return false, err
	}
	m := matchers.Get().(*matcher)
	matched := m.run(p, text, extent, budget)
	matchers.Put(m)
	return matched, budget.Err()
}

var matchers = sync.Pool{New: func() any { return &matcher{} }}

// matcher follows every way through a program at once, one character at a time.
type matcher struct {
	// pending holds the instructions that are yet to be tried at this place in the text,
	// and reading those that have been reached there and read a character.
	pending, reading []uint32
	// place numbers each place in each text, and tried holds the last one at which each instruction was tried.
	place uint64
	tried []uint64
}

// none stands for the character before a text, and for the one after it.
const none rune = -1

// run charges for each character before it reads the next, so it is never ahead of its budget by more than the program's size.
func (m *matcher) run(p *program, text string, extent extent, budget *work.Budget) bool {
	if len(m.tried) < len(p.Inst) {
		m.tried = make([]uint64, len(p.Inst))
	}
	m.pending = m.pending[:0]
	searches := extent == anyPart && !p.anchored
	before := none
	for at := 0; ; {
		if searches && len(m.pending) == 0 && p.prefix != "" {
			skipped := strings.Index(text[at:], p.prefix)
			if skipped < 0 {
				budget.Spend((len(text) - at) / 4)
				return false
			}
			budget.Spend(4 + skipped/4)
			at += skipped
			// The prefix is read before any instruction looks back, so the character before it does not matter.
		}
		if searches || at == 0 {
			m.pending = append(m.pending, uint32(p.Start))
		}
		next, width := none, 0
		if at < len(text) {
			next, width = utf8.DecodeRuneInString(text[at:])
		}
		steps, matched := m.follow(p, before, next)
		if !budget.Spend(2 * (1 + steps)) {
			return false
		}
		if next == none || (matched && extent == anyPart) {
			return matched
		}
		m.read(p, next)
		if len(m.pending) == 0 && !searches {
			return false
		}
		before = next
		at += width
	}
}

// follow goes from the pending instructions to all those that read a character. It reports whether a match ends here.
func (m *matcher) follow(p *program, before, next rune) (steps int, matched bool) {
	m.place++
	pending, reading := m.pending, m.reading[:0]
	for len(pending) > 0 {
		i := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if m.tried[i] == m.place {
			continue
		}
		m.tried[i] = m.place
		steps++
		switch inst := &p.Inst[i]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(before, next) == 0 {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune:
			// A class is searched.
			steps += 2
			reading = append(reading, i)
		case syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			reading = append(reading, i)
		case syntax.InstMatch:
			matched = true
		case syntax.InstFail:
		}
	}
	m.pending, m.reading = pending, reading
	return steps, matched
}

// read makes pending what comes after each instruction that takes the character.
func (m *matcher) read(p *program, r rune) {
	for _, i := range m.reading {
		if inst := &p.Inst[i]; inst.MatchRune(r) {
			m.pending = append(m.pending, inst.Out)
		}
	}
}
