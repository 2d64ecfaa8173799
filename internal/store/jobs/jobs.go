// Package jobs runs timed and repeated work on River, and is the only package that calls River.
//
// A job says only when to look at something. What is owed is in Behest's own tables, so a job that is
// repeated does no harm, and the sweep makes up for one that is lost. River could promise no more:
// it rescues the jobs of a dead node only by their age. Start at [Job] and [Handlers].
package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

const (
	// SweepEvery is the period of the sweep, and so the most that a lost job can delay its work.
	SweepEvery = time.Minute
	// Skew is how far the clocks of two nodes may differ.
	Skew = time.Second
)

// Job is work to do no earlier than a time.
type Job struct {
	// Args is a [Look] or a [Deliver].
	Args river.JobArgs
	At   time.Time
}

// Look is a tree's alarm. With no tree it is the sweep, which looks at all that is due.
type Look struct {
	Tree string `json:"tree"`
}

// Kind is stored with each job.
func (Look) Kind() string { return "look" }

// Deliver has a receiver sent the notifications that are due.
type Deliver struct {
	Receiver string `json:"receiver"`
}

// Kind is stored with each job.
func (Deliver) Kind() string { return "deliver" }

// Handlers do the jobs. River tries a job again, later each time, for as long as its handler fails.
type Handlers struct {
	Look    func(ctx context.Context, tree string) error
	Deliver func(ctx context.Context, receiver string) error
}

// RetryAfter is what a handler returns to have its job run again after a wait. That counts as no failure.
func RetryAfter(wait time.Duration) error {
	return river.JobSnooze(max(wait, 0) + precision)
}

// precision is added to each time, since River rounds to the nearest millisecond and a job that ran early would find nothing due.
const precision = time.Millisecond

// deliverTimeout is above the longest time limit that a receiver may have.
const deliverTimeout = 10 * time.Minute

func (h Handlers) workers() *river.Workers {
	workers := river.NewWorkers()
	river.AddWorker(workers, &worker[Look]{
		handle: func(ctx context.Context, args Look) error { return h.Look(ctx, args.Tree) },
	})
	river.AddWorker(workers, &worker[Deliver]{
		handle:  func(ctx context.Context, args Deliver) error { return h.Deliver(ctx, args.Receiver) },
		timeout: deliverTimeout,
	})
	return workers
}

// worker does the jobs of one kind.
type worker[A river.JobArgs] struct {
	river.WorkerDefaults[A]
	handle func(context.Context, A) error
	// timeout is River's default of a minute if it is zero.
	timeout time.Duration
}

func (w *worker[A]) Timeout(*river.Job[A]) time.Duration { return w.timeout }

func (w *worker[A]) Work(ctx context.Context, job *river.Job[A]) error {
	// By the database's clock the time has come. By this node's it may not have, and nothing would be due.
	time.Sleep(min(time.Until(job.ScheduledAt), Skew))
	return w.handle(ctx, job.Args)
}

func fromRow(row *rivertype.JobRow) (Job, error) {
	switch row.Kind {
	case Look{}.Kind():
		return decode[Look](row)
	case Deliver{}.Kind():
		return decode[Deliver](row)
	}
	return Job{}, fmt.Errorf("job %d is of the unknown kind %q", row.ID, row.Kind)
}

func decode[A river.JobArgs](row *rivertype.JobRow) (Job, error) {
	var args A
	if err := json.Unmarshal(row.EncodedArgs, &args); err != nil {
		return Job{}, fmt.Errorf("job %d: %w", row.ID, err)
	}
	return Job{Args: args, At: row.ScheduledAt}, nil
}
