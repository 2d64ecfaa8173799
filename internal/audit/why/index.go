package why

import (
	"hash/maphash"
	"sync"

	"behest/internal/record/entry"
)

// place is a step of a run.
type place struct{ run, step string }

// treeIndex says which of a tree's entries may be about what. It holds no entry, so a long tree's is small.
type treeIndex struct {
	mu sync.Mutex
	// marks has one for each entry, in order.
	marks []mark
	// effects counts those that have begun.
	effects int
	// wiped means that an entry records the tree's erasure.
	wiped bool
}

// mark holds hashes of an entry's names. Two names may share one, so an entry that matches has still to be looked at.
type mark struct {
	effect, request, run, place uint32
	// begins means that it is the first entry about its effect.
	begins bool
	// ofRun means that it is its run's start or end, or widens its grant.
	ofRun bool
}

const markBytes = 24

var seed = maphash.MakeSeed()

func hash[T comparable](name T) uint32 { return uint32(maphash.Comparable(seed, name)) }

func (x *treeIndex) add(e entry.Entry) {
	m := mark{effect: hash(e.Effect), request: hash(e.Request), run: hash(e.Run), place: hash(place{e.Run, e.Step}), ofRun: ofRun(&e)}
	if e.Effect != "" && e.Effect == entry.ID("eff", e.Tree, x.effects+1) {
		m.begins = true
		x.effects++
	}
	if e.Kind == entry.TreeErased {
		x.wiped = true
	}
	x.marks = append(x.marks, m)
}

func ofRun(e *entry.Entry) bool {
	return e.Kind == entry.RunIssued || e.Kind == entry.RunEnded || e.Kind == entry.GrantWidened
}

// find lists, in order, the entries after a given one whose marks match.
func (x *treeIndex) find(after int64, matches func(*mark) bool) (seqs []int64) {
	for i := after; i < int64(len(x.marks)); i++ {
		if matches(&x.marks[i]) {
			seqs = append(seqs, i+1)
		}
	}
	return seqs
}
