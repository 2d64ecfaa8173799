package store

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

const (
	// sweepEvery is the most that a lost alarm can delay a tree.
	sweepEvery = time.Minute
	// pollEvery is about how late an alarm rings.
	pollEvery = 200 * time.Millisecond
	// cooldown parts two fetches of a backlog. River's own would ring at most 160 alarms a second.
	cooldown = 10 * time.Millisecond
	// restartAfter parts two attempts to start River.
	restartAfter = time.Second
	// soon is how long River may take to elect a leader and have it release a scheduled job.
	soon = 25 * time.Second
)

// look is the only job: "look at this tree", or with no tree, at all that are due.
type look struct {
	Tree string `json:"tree"`
}

func (look) Kind() string { return "look" }

// starter is River's client, on either database.
type starter interface {
	Start(context.Context) error
	Stopped() <-chan struct{}
}

type alarms struct {
	client starter
	ring   func(ctx context.Context, tree string) error
}

func newAlarms[T any](ctx context.Context, driver riverdriver.Driver[T]) (*alarms, error) {
	quiet := slog.New(warnings{slog.Default().Handler()})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	a, workers := &alarms{}, river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[look]) error {
		// By the database's clock the time has come. By this node's it may not have, and nothing would be due.
		time.Sleep(min(time.Until(job.ScheduledAt), Skew))
		return a.ring(ctx, job.Args.Tree)
	}))
	client, err := river.NewClient(driver, &river.Config{
		Logger: quiet, Workers: workers, PollOnly: true, CompletedJobRetentionPeriod: time.Minute,
		FetchPollInterval: pollEvery, FetchCooldown: cooldown,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 16}},
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(sweepEvery),
			func() (river.JobArgs, *river.InsertOpts) { return look{}, &river.InsertOpts{MaxAttempts: 1} }, nil)},
	})
	a.client = client
	return a, err
}

// alarmColumns gives the kind, args, max_attempts and state of a job's row. The store writes that itself, since River's
// client would take a round trip for each on PostgreSQL, and on SQLite would compile its statement each time.
// A near alarm goes straight in the queue, which still holds it until its time. A distant one stays out, since every poll scans the queue.
func alarmColumns(tree string, at time.Time) []any {
	state := rivertype.JobStateScheduled
	if time.Until(at) < soon {
		state = rivertype.JobStateAvailable
	}
	args, _ := json.Marshal(look{tree})
	return []any{look{}.Kind(), string(args), river.MaxAttemptsDefault, string(state)}
}

// Alarm arranges for a tree to be looked at, no earlier than at.
func (tx *Tx) Alarm(tree string, at time.Time) {
	if tx.err == nil {
		// River rounds to the nearest millisecond, and an alarm that rang early would find nothing due.
		tx.err = tx.on.alarm(tree, at.Add(time.Millisecond))
	}
}

// RingAlarms calls ring for each alarm as it falls due, and now and then with no
// tree, until ctx ends. Ring must be harmless when repeated. It outlasts a database that is away.
func (s *Store) RingAlarms(ctx context.Context, ring func(ctx context.Context, tree string) error) {
	s.alarms.ring = s.ringer(ring)
	for ctx.Err() == nil {
		if err := s.alarms.client.Start(ctx); err == nil {
			<-s.alarms.client.Stopped()
		} else if ctx.Err() == nil {
			slog.Error("timers could not be started, and will be tried again", "error", err)
			select {
			case <-time.After(restartAfter):
			case <-ctx.Done():
			}
		}
	}
}

// ringer has each sweep also make a flush that is owed.
func (s *Store) ringer(ring func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, tree string) error {
		err := ring(ctx, tree)
		if tree == "" && !s.Shared() && s.lite.unflushed.Load() {
			err = errors.Join(err, s.Flush(ctx))
		}
		return err
	}
}

// warnings drops River's routine chatter.
type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
