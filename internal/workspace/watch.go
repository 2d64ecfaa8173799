package workspace

import (
	"strings"
	"sync"
	"time"

	"behest/internal/panics"
)

const (
	// quietTime is how long a file must be still before a Quiet sync takes it.
	quietTime = 300 * time.Millisecond
	// pollTime is how often News rings when the kernel cannot tell of changes.
	pollTime = time.Second
	// drainPause bounds the time that goes to a process which writes without end.
	drainPause = 10 * time.Millisecond
	// maxMarks is how many paths are remembered. Past it, the next Sync walks.
	maxMarks = 100_000
)

// side is the real folder or the copy.
type side int

const (
	realSide side = iota
	copySide
)

// event is what the kernel says of a name in a watched folder, or with no name of the folder itself.
type event struct {
	watch                           int
	name                            string
	written, moved, ended, overflow bool
}

// mark is a path that the next Sync must look at, with the marks below it.
type mark struct {
	children map[string]*mark
	// deep asks for all that is in the folder.
	deep bool
	// written says that a side's file may have other content under the same stamp.
	written [2]bool
	// at is when the path's last event was read.
	at time.Time
}

type watched struct {
	side side
	path string
}

// watcher collects the paths that change on both sides.
type watcher struct {
	news chan struct{}
	stop chan struct{}
	// retry rings for what a Sync put off.
	retry *time.Timer

	mu sync.Mutex
	// kernel is nil once it has failed, as when watches run out. Every Sync then walks.
	kernel  *inotify
	folders map[int]watched
	marks   *mark
	count   int
}

func newWatcher() *watcher {
	w := &watcher{news: make(chan struct{}, 1), stop: make(chan struct{}), folders: map[int]watched{}}
	w.retry = time.AfterFunc(quietTime, func() { w.ring() })
	w.retry.Stop()
	kernel, _ := openInotify()
	w.kernel = kernel
	panics.Go(func() { w.listen(kernel) })
	return w
}

func (w *watcher) listen(kernel *inotify) {
	for kernel != nil && kernel.wait() == nil {
		w.mu.Lock()
		w.drain()
		w.mu.Unlock()
		w.ring()
		time.Sleep(drainPause)
	}
	ticker := time.NewTicker(pollTime)
	defer ticker.Stop()
	for {
		select {
		case <-w.stop:
			return
		case <-ticker.C:
			w.ring()
		}
	}
}

func (w *watcher) ring() {
	select {
	case w.news <- struct{}{}:
	default:
	}
}

// watch must come before the folder is listed. Watching a folder again records where it has moved to.
func (w *watcher) watch(d *dir, s side, path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d == nil || w.kernel == nil {
		return
	}
	id, err := w.kernel.add(d)
	if err != nil {
		w.giveUp()
		return
	}
	w.folders[id] = watched{s, path}
}

// giveUp returns all watches, which the person's other programs need too.
func (w *watcher) giveUp() {
	if w.kernel != nil {
		w.kernel.close()
	}
	w.kernel = nil
	w.folders = nil
}

func (w *watcher) drain() {
	if w.kernel == nil {
		return
	}
	now := time.Now()
	err := w.kernel.drain(func(e event) { w.note(e, now) })
	if err != nil {
		w.giveUp()
	}
}

func (w *watcher) note(e event, now time.Time) {
	if e.overflow || w.count > maxMarks {
		w.markAt("").deep = true
		return
	}
	folder, known := w.folders[e.watch]
	if e.ended {
		delete(w.folders, e.watch)
	}
	if !known {
		return
	}
	m := w.markAt(join(folder.path, e.name))
	m.deep = m.deep || e.moved || e.ended
	m.written[folder.side] = m.written[folder.side] || e.written
	m.at = now
}

func (w *watcher) markAt(path string) *mark {
	if w.marks == nil {
		w.marks = &mark{}
	}
	m := w.marks
	if path == "" {
		return m
	}
	for name := range strings.SplitSeq(path, "/") {
		if m.children == nil {
			m.children = map[string]*mark{}
		}
		if m.children[name] == nil {
			m.children[name] = &mark{}
			w.count++
		}
		m = m.children[name]
	}
	return m
}

// again leaves a path, with all that is in it, for the next Sync.
func (w *watcher) again(path string, from mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count > maxMarks {
		path = ""
	}
	m := w.markAt(path)
	m.deep = true
	for s, written := range from.written {
		m.written[s] = m.written[s] || written
	}
	if from.at.After(m.at) {
		m.at = from.at
	}
}

// take gives the marks of all that has changed until now, or nil.
func (w *watcher) take(all bool) *mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	if all || w.kernel == nil {
		w.markAt("").deep = true
	}
	marks := w.marks
	w.marks = nil
	w.count = 0
	return marks
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retry.Stop()
	close(w.stop)
	w.giveUp()
}
