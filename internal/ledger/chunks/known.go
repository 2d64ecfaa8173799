package chunks

import "sync"

const (
	// knownPerGeneration is more chunks than the longest model request has.
	knownPerGeneration = 4096
	bytesPerKnownName  = 40
)

// known holds the names of the chunks that were most lately used, of those that are certain to be on disk.
// To forget one costs only the work of writing it again.
type known struct {
	mu            sync.Mutex
	recent, older map[name]bool
}

func (k *known) has(n name) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.recent[n] {
		return true
	}
	if !k.older[n] {
		return false
	}
	k.keep(n)
	return true
}

func (k *known) add(names []name) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, n := range names {
		k.keep(n)
	}
}

func (k *known) keep(n name) {
	if k.recent == nil || len(k.recent) >= knownPerGeneration {
		k.older = k.recent
		k.recent = map[name]bool{}
	}
	k.recent[n] = true
}

func (k *known) count() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.recent) + len(k.older)
}
