package store

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// sweepEvery is the most that a lost alarm can delay a tree.
const sweepEvery = time.Minute

// look is the only job: "look at this tree", or with no tree, at all that are due.
type look struct {
	Tree string `json:"tree"`
}

func (look) Kind() string { return "look" }

type alarms struct {
	client *river.Client[*sql.Tx]
	ring   func(ctx context.Context, tree string) error
}

func newAlarms(ctx context.Context, db *sql.DB) (*alarms, error) {
	quiet := slog.New(warnings{slog.Default().Handler()})
	driver := riversqlite.New(db)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	a, workers := &alarms{}, river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[look]) error { return a.ring(ctx, job.Args.Tree) }))
	a.client, err = river.NewClient(driver, &river.Config{
		Logger: quiet, Workers: workers, PollOnly: true, CompletedJobRetentionPeriod: time.Minute,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 16}},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(sweepEvery),
			func() (river.JobArgs, *river.InsertOpts) { return look{}, &river.InsertOpts{MaxAttempts: 1} }, nil)},
	})
	return a, err
}

// Alarm arranges for a tree to be looked at, no earlier than at.
func (tx *Tx) Alarm(tree string, at time.Time) {
	if tx.err == nil {
		_, tx.err = tx.store.alarms.client.InsertTx(context.Background(), tx.sql, look{tree}, &river.InsertOpts{ScheduledAt: at})
	}
}

// RingAlarms calls ring for each alarm as it falls due, and now and then with no
// tree, until ctx ends. Ring must be harmless when repeated.
func (s *Store) RingAlarms(ctx context.Context, ring func(ctx context.Context, tree string) error) error {
	s.alarms.ring = ring
	if err := s.alarms.client.Start(ctx); err != nil {
		return err
	}
	<-s.alarms.client.Stopped()
	return nil
}

// warnings drops River's routine chatter.
type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
