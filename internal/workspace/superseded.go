package workspace

import (
	"slices"
	"time"
)

// A waiting change that the agent replaces can still be applied for a while, since a person may be reading it.
const (
	supersededTime = time.Minute
	// supersededPerPath bounds the disk that a file takes which is written all the time.
	supersededPerPath = 8
)

// superseded has the changes that waited until the agent changed their paths again. It is kept in memory only.
type superseded struct {
	byPath map[string][]*oldChange
	// byAge has the oldest first.
	byAge []*oldChange
}

type oldChange struct {
	Change
	at       time.Time
	released bool
}

func (s *superseded) add(store *contents, c Change, now time.Time) {
	if s.byPath == nil {
		s.byPath = map[string][]*oldChange{}
	}
	old := &oldChange{Change: c, at: now}
	store.refer(&old.Change, 1)
	s.byAge = append(s.byAge, old)
	s.byPath[c.Path] = append(s.byPath[c.Path], old)
	if all := s.byPath[c.Path]; len(all) > supersededPerPath {
		s.release(store, all[0])
	}
}

func (s *superseded) find(c Change) (Change, bool) {
	for _, old := range slices.Backward(s.byPath[c.Path]) {
		if old.After.Same(c.After) {
			return old.Change, true
		}
	}
	return Change{}, false
}

// forget is for a path whose change has been settled: an older one must not follow it.
func (s *superseded) forget(path string) {
	delete(s.byPath, path)
}

func (s *superseded) expire(store *contents, until time.Time) {
	for len(s.byAge) > 0 && !s.byAge[0].at.After(until) {
		s.release(store, s.byAge[0])
		s.byAge = s.byAge[1:]
	}
}

func (s *superseded) release(store *contents, old *oldChange) {
	if old.released {
		return
	}
	old.released = true
	store.refer(&old.Change, -1)
	s.byPath[old.Path] = slices.DeleteFunc(s.byPath[old.Path], func(o *oldChange) bool { return o == old })
	if len(s.byPath[old.Path]) == 0 {
		delete(s.byPath, old.Path)
	}
}
