// Package folders gives a run's sandboxes copies of its `write` folders, and brings what they change back through the gate.
// Start at [Keeper.Enter]. Package workspace does the work on the files, and this one says when, and on whose word.
//
// It keeps all in one folder of the home:
//
//	id                 what the ledger's requests call this folder
//	runs/RUN/N/        the record of the run's changes to its Nth folder
//	runs/RUN/open      there while the run has work here that a new server must finish; it names the run's slot
//	runs/RUN/agent-*   a lease, which the supervisor of an agent outside the server keeps locked
//	slots/KEY-N/       copies that are kept for the next run, and the kept HOME
package folders

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"behest/internal/gate"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/upstream"
)

// Parts is what a keeper needs.
type Parts struct {
	// Dir is the keeper's own folder.
	Dir       string
	Ledger    *ledger.Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
	// Hidden lists the real paths that no sandbox may see.
	Hidden func() []string
	// Scrub removes known secrets from text.
	Scrub func(string) string
	// URL gives the server's.
	URL func() string
}

// Keeper is in charge of a home's copies.
type Keeper struct {
	dir       string
	ledger    *ledger.Ledger
	gate      *gate.Gate
	upstreams *upstream.Registry
	hidden    func() []string
	scrub     func(string) string
	url       func() string
	slots     *slots

	life    context.Context
	end     context.CancelFunc
	holding sync.WaitGroup

	companions companions

	mu sync.Mutex
	// sessions holds, by first run, those that are in use or have copies.
	sessions map[string]*session
	// left holds the runs that have work to take up, with how often that has been tried.
	left map[string]int
}

// New makes a keeper. Slots that runs held when the last server stopped stay theirs until [Keeper.Run] has looked at them.
func New(parts Parts) *Keeper {
	k := &Keeper{
		dir:       parts.Dir,
		ledger:    parts.Ledger,
		gate:      parts.Gate,
		upstreams: parts.Upstreams,
		hidden:    parts.Hidden,
		scrub:     parts.Scrub,
		url:       parts.URL,
		slots:     newSlots(filepath.Join(parts.Dir, "slots")),
		sessions:  map[string]*session{},
		left:      map[string]int{},
	}
	k.life, k.end = context.WithCancel(context.Background())
	for _, run := range k.recordedRuns() {
		slot, unfinished := k.unfinished(run)
		if unfinished {
			k.left[run] = 0
		}
		if slot != "" {
			k.slots.claim(slot, run)
		}
	}
	return k
}

// Close lets go of all copies, and leaves them for the next server. An agent outside may go on working in one.
func (k *Keeper) Close() {
	k.mu.Lock()
	k.end()
	k.mu.Unlock()
	k.holding.Wait()
}

var errStopping = problem.Unavailable.Errorf("the server is stopping")

// with calls fn with the session of a run's tree, which it has to itself.
func (k *Keeper) with(ctx context.Context, run string, fn func(*session) error) error {
	s := k.hold(run, true)
	if s == nil {
		return errStopping
	}
	defer k.release(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(ctx); err != nil {
		return err
	}
	return fn(s)
}

// hold keeps a tree's session in memory until it is released. It gives nil if there is none and none is to be made.
func (k *Keeper) hold(run string, create bool) *session {
	first := entry.RunID(entry.TreeOf(run))
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sessions[first]
	if k.life.Err() != nil || s == nil && !create {
		return nil
	}
	if s == nil {
		s = newSession(k, first)
		k.sessions[first] = s
	}
	s.holders++
	k.holding.Add(1)
	return s
}

func (k *Keeper) release(s *session) {
	defer k.holding.Done()
	k.mu.Lock()
	defer k.mu.Unlock()
	s.holders--
	if s.holders == 0 {
		s.closeRecords()
		delete(k.sessions, s.run)
	}
	if s.holders == 0 && s.task != nil {
		k.noteLeft(s.run, s.marked)
	}
}

func (k *Keeper) noteLeft(run string, left bool) {
	if left {
		k.left[run]++
	} else {
		delete(k.left, run)
	}
}

// unfinishedRuns lists those that have work to take up, and no session that would. The more often one has been tried, the fewer rounds list it.
func (k *Keeper) unfinishedRuns(round int) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.left)), func(run string) bool {
		return k.sessions[run] != nil || round%(1<<min(k.left[run], 10)) != 0
	})
}

func (k *Keeper) runDir(run string) string { return filepath.Join(k.dir, "runs", run) }

// recordedRuns lists those that have a folder here.
func (k *Keeper) recordedRuns() []string { return namesIn(filepath.Join(k.dir, "runs")) }

// recorded reports whether a run's tree has a folder here.
func (k *Keeper) recorded(run string) bool {
	first := entry.RunID(entry.TreeOf(run))
	_, err := os.Stat(k.runDir(first))
	return filepath.Base(first) == first && err == nil
}

// id is what the ledger calls this keeper. It is made on its first use.
func (k *Keeper) id() (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	path := filepath.Join(k.dir, "id")
	id, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(id), err
	}
	fresh := rand.Text()
	return fresh, writeWhole(path, []byte(fresh))
}
