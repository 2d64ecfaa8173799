package store

import (
	"errors"
	"slices"
	"time"
)

const (
	// groupTime is how long a group goes on taking jobs, since it keeps all its locks until the last is done.
	groupTime = 100 * time.Millisecond
	// retryPause parts two attempts to reach the database, and lockPause two for a tree that another node has.
	retryPause = 50 * time.Millisecond
	lockPause  = time.Millisecond
	// insistEvery is how often a lane stops to wait for such a tree, so that a busy node cannot keep it for ever.
	insistEvery = 50 * time.Millisecond
)

var errHeld = errors.New("another node keeps the run locked")

// lane runs jobs one at a time, and commits them in groups.
type lane struct {
	*postgres
	queue chan *job
	// backlog holds the jobs that have yet to run, oldest first.
	backlog  []*job
	insisted time.Time
	memory   memory
}

func (p *postgres) newLane() *lane {
	l := &lane{postgres: p, queue: make(chan *job)}
	p.working.Go(func() {
		for pause := time.Duration(0); l.gather(pause); {
			pause = l.runGroup()
		}
		for _, j := range l.backlog {
			j.fail(unavailable(errClosed))
		}
	})
	return l
}

func (j *job) fail(err error) { j.err = err; close(j.done) }

// gather waits for a job or, if some are left over, for at most pause. It reports whether to go on.
func (l *lane) gather(pause time.Duration) bool {
	var again <-chan time.Time
	if len(l.backlog) > 0 {
		again = time.After(pause)
	}
	select {
	case j := <-l.queue:
		l.backlog = append(l.backlog, j)
	case <-again:
	case <-l.closing:
		return false
	}
	for range maxGroup {
		select {
		case j := <-l.queue:
			l.backlog = append(l.backlog, j)
		default:
			return true
		}
	}
	return true
}

// runGroup runs the jobs whose trees it can lock, and gives the time to wait before trying the rest.
func (l *lane) runGroup() (pause time.Duration) {
	var insist string
	if oldest := l.backlog[0]; !oldest.stuck.IsZero() && time.Since(l.insisted) > insistEvery {
		insist = oldest.tree
		defer func() { l.insisted = time.Now() }()
	}
	g, err := l.begin(l.backlog, insist)
	if err != nil && insist != "" && timedOutOnLock(err) {
		return 0
	} else if err != nil {
		l.writers.Reset()
		l.backlog = slices.DeleteFunc(l.backlog, func(j *job) bool { return j.givesUp(l.patience, err) })
		return retryPause
	}
	g.memory, g.single = l.memory.at(g.generation), len(l.backlog) == 1
	var ran []*job
	began := time.Now()
	l.backlog = slices.DeleteFunc(l.backlog, func(j *job) bool {
		if g.held[j.tree] {
			return j.givesUp(lockWait, errHeld)
		} else if g.err != nil || len(ran) == maxGroup || len(ran) > 0 && time.Since(began) > groupTime {
			return false
		}
		ran = append(ran, j)
		g.run(j)
		return true
	})
	g.finish(ran)
	if len(ran) == 0 {
		return min(lockPause+time.Since(l.oldest())/10, retryPause)
	}
	return 0
}

func (l *lane) oldest() time.Time {
	if len(l.backlog) == 0 {
		return time.Now()
	}
	return l.backlog[0].stuck
}

// givesUp fails a job that cannot begin, once that has lasted for patience or its caller has left.
func (j *job) givesUp(patience time.Duration, cause error) bool {
	if j.stuck.IsZero() {
		j.stuck = time.Now()
	}
	switch {
	case j.ctx.Err() != nil:
		j.fail(j.ctx.Err())
	case time.Since(j.stuck) > patience:
		j.fail(unavailable(cause))
	default:
		return false
	}
	return true
}

// runApart runs a job in a transaction of its own.
func (p *postgres) runApart(j *job) error {
	j.done = make(chan struct{})
	for began := time.Now(); ; time.Sleep(retryPause) {
		g, err := p.begin([]*job{j}, "")
		if err == nil {
			g.single = true
			g.run(j)
			g.finish([]*job{j})
			return j.err
		} else if p.closed() || time.Since(began) > p.patience {
			return unavailable(err)
		}
	}
}

// maxRemembered bounds the answers in a lane's memory.
const maxRemembered = 4096

// memory holds the answers to [Settled] queries while the home's tree stays as it is.
type memory struct {
	generation string
	answers    map[string]result
}

func (m *memory) at(generation string) map[string]result {
	if m.answers == nil || m.generation != generation || len(m.answers) > maxRemembered {
		*m = memory{generation, map[string]result{}}
	}
	return m.answers
}
