package tree

import (
	"iter"
	"slices"
	"strings"
	"time"

	"behest/internal/record/act"
)

// Undo is a compensation that has not run.
type Undo struct {
	Path, Act string
	// Input was fixed when its step ended. Fault says why there is none.
	Input Value
	Fault *act.Fault
	AsOf  time.Time
}

// Compensations holds those of a run that have not run.
//
// What an item of an `each` wants of them lies near the end of the list. The counts say when a search from
// there has found all that there is, so an item costs the same however many came before it.
type Compensations struct {
	// list has the oldest first.
	list []*Undo
	// counts holds how many lie within each of their [holders].
	counts map[string]int
}

// holders gives the paths of the steps that a path lies in, innermost first.
// After an item such as "orders[3]" comes "orders[", which stands for all the items of that step.
func holders(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for path = ParentPath(path); path != ""; path = ParentPath(path) {
			if !yield(path) || isItem(path) && !yield(allItems(path)) {
				return
			}
		}
	}
}

func isItem(path string) bool { return strings.HasSuffix(path, "]") }

func allItems(item string) string { return item[:len(ParentPath(item))+1] }

// Len is how many there are.
func (c *Compensations) Len() int { return len(c.list) }

func (c *Compensations) countInside(step string) int {
	if step == "" {
		return len(c.list)
	}
	return c.counts[step]
}

// Inside gives those below a step's path, newest first. All lie below the empty path.
func (c *Compensations) Inside(step string) iter.Seq[*Undo] {
	return func(yield func(*Undo) bool) {
		left := c.countInside(step)
		for i := len(c.list) - 1; left > 0; i-- {
			if !Inside(c.list[i].Path, step) {
				continue
			}
			left--
			if !yield(c.list[i]) {
				return
			}
		}
	}
}

// Find gives the oldest with a path, or nil.
func (c *Compensations) Find(path string) (found *Undo) {
	for undo := range c.Inside(ParentPath(path)) {
		if undo.Path == path {
			found = undo
		}
	}
	return found
}

func (c *Compensations) add(undo *Undo) {
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.list = append(c.list, undo)
	for holder := range holders(undo.Path) {
		c.counts[holder]++
	}
}

// removeInside removes those below a step's path for which doomed holds.
func (c *Compensations) removeInside(step string, doomed func(*Undo) bool) {
	c.remove(c.countInside(step), func(u *Undo) bool { return Inside(u.Path, step) }, doomed)
}

// commit removes those that a step's commit discards: all that have not started, but for those of other items.
func (c *Compensations) commit(step string, started func(*Undo) bool) {
	reached := len(c.list)
	for path := step; path != ""; path = ParentPath(path) {
		if isItem(path) {
			reached -= c.counts[allItems(path)] - c.counts[path]
		}
	}
	c.remove(reached, func(u *Undo) bool { return !inDifferentItems(u.Path, step) }, func(u *Undo) bool { return !started(u) })
}

// remove removes the doomed among those that it concerns, of which there must be so many.
func (c *Compensations) remove(many int, concerns, doomed func(*Undo) bool) {
	from := len(c.list)
	for many > 0 {
		from--
		if concerns(c.list[from]) {
			many--
		}
	}
	kept := slices.DeleteFunc(c.list[from:], func(u *Undo) bool {
		if !concerns(u) || !doomed(u) {
			return false
		}
		c.uncount(u)
		return true
	})
	c.list = c.list[:from+len(kept)]
}

func (c *Compensations) uncount(undo *Undo) {
	for holder := range holders(undo.Path) {
		c.counts[holder]--
		if c.counts[holder] == 0 {
			delete(c.counts, holder)
		}
	}
}
