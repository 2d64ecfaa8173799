package jobs

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

const (
	// resolution is about how late a timer rings. River notifies of a job that is due as it is inserted,
	// but has no timer for a later one, and finds that only by fetching this often.
	resolution = 200 * time.Millisecond
	// cooldown parts two fetches of a backlog. River's own would allow only ten fetches a second.
	cooldown = 10 * time.Millisecond
	// maxWorkers leaves 16 for alarms while each of the 32 receivers that there may be is slow.
	maxWorkers = 16 + 32
	// restartAfter parts two attempts to start River.
	restartAfter = time.Second
	// electionTime is how long River may take to elect a leader and have it release a scheduled job.
	electionTime = 25 * time.Second
	// listPage is how many jobs are listed at once.
	listPage = 5000
)

// Runner is a [Queue] on either database.
type Runner interface {
	// Run does jobs as they fall due, until ctx ends. It outlasts a database that is away.
	Run(ctx context.Context, handlers Handlers) error
	// Pending lists the jobs that are not finished, in the order of their making.
	Pending(ctx context.Context) ([]Job, error)
}

// Queue is River on a database whose transactions are of the type T.
type Queue[T any] struct {
	driver riverdriver.Driver[T]
	// Both clients only insert and list. The first also wakes each node, in the inserting transaction.
	notifying, silent *river.Client[T]
}

// Open migrates River's tables.
func Open[T any](ctx context.Context, driver riverdriver.Driver[T]) (*Queue[T], error) {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger()})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	config := &river.Config{
		Logger:        logger(),
		FetchCooldown: cooldown,
		Hooks:         []rivertype.Hook{river.HookInsertBeginFunc(skipTheLeader)},
	}
	notifying, err := river.NewClient(driver, config)
	if err != nil {
		return nil, err
	}
	silent, err := river.NewClient[T](withoutNotify[T]{driver}, config)
	if err != nil {
		return nil, err
	}
	return &Queue[T]{driver: driver, notifying: notifying, silent: silent}, nil
}

// skipTheLeader makes a near job available at once, so that it is on time though the leader has died.
// River still holds it until its time. A distant job stays scheduled, since each fetch scans the available ones.
func skipTheLeader(_ context.Context, job *rivertype.JobInsertParams) error {
	if job.ScheduledAt != nil && time.Until(*job.ScheduledAt) < electionTime {
		job.State = rivertype.JobStateAvailable
	}
	return nil
}

// withoutNotify is a driver with which River notifies nobody of what it inserts.
type withoutNotify[T any] struct{ riverdriver.Driver[T] }

func (withoutNotify[T]) SupportsListenNotify() bool { return false }

// onSQLite reports whether River's notifications are rows that it polls for, which would gain nothing.
func (q *Queue[T]) onSQLite() bool { return q.driver.DatabaseName() == riverdriver.DatabaseNameSQLite }

// Insert adds jobs in a transaction, with one statement.
func (q *Queue[T]) Insert(ctx context.Context, tx T, jobs []Job) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i] = river.InsertManyParams{Args: job.Args, InsertOpts: &river.InsertOpts{ScheduledAt: job.At.Add(precision)}}
	}
	if q.onSQLite() {
		_, err := q.silent.InsertManyFastTx(ctx, tx, params)
		return err
	}
	// A transaction that notifies holds a lock on all such commits while it waits for the disk.
	// The alarms that calls set are for later, so nobody need hear of them.
	client := q.silent
	if slices.ContainsFunc(jobs, func(job Job) bool { return !job.At.After(time.Now()) }) {
		client = q.notifying
	}
	// The fast form is a COPY here, which cannot share a round trip with the commit.
	_, err := client.InsertManyTx(ctx, tx, params)
	return err
}

// Pending implements [Runner].
func (q *Queue[T]) Pending(ctx context.Context) ([]Job, error) {
	params := river.NewJobListParams().First(listPage).States(
		rivertype.JobStateAvailable, rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled)
	var all []Job
	for {
		page, err := q.silent.JobList(ctx, params)
		if err != nil {
			return nil, err
		}
		for _, row := range page.Jobs {
			job, err := fromRow(row)
			if err != nil {
				return nil, err
			}
			all = append(all, job)
		}
		if len(page.Jobs) < listPage {
			return all, nil
		}
		params = params.After(page.LastCursor)
	}
}

// Run implements [Runner].
func (q *Queue[T]) Run(ctx context.Context, handlers Handlers) error {
	sweep := func() (river.JobArgs, *river.InsertOpts) { return Look{}, &river.InsertOpts{MaxAttempts: 1} }
	client, err := river.NewClient(q.driver, &river.Config{
		Logger:                      logger(),
		Workers:                     handlers.workers(),
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}},
		PeriodicJobs:                []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(SweepEvery), sweep, nil)},
		PollOnly:                    q.onSQLite(),
		FetchPollInterval:           resolution,
		FetchCooldown:               cooldown,
		CompletedJobRetentionPeriod: time.Minute,
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		err := client.Start(ctx)
		if err == nil {
			<-client.Stopped()
			continue
		}
		if ctx.Err() == nil {
			slog.Error("timers could not be started, and will be tried again", "error", err)
		}
		select {
		case <-time.After(restartAfter):
		case <-ctx.Done():
		}
	}
	return nil
}

func logger() *slog.Logger { return slog.New(onlyWarnings{slog.Default().Handler()}) }

// onlyWarnings drops River's routine messages.
type onlyWarnings struct{ slog.Handler }

func (onlyWarnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
