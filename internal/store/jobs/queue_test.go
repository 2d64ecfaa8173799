package jobs

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivertype"
	_ "modernc.org/sqlite" // the driver
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outage is a database that does not answer River's first pings.
type outage struct {
	riverdriver.Driver[*sql.Tx]
	left *atomic.Int32
}

func (o outage) GetExecutor() riverdriver.Executor {
	return outageExecutor{o.Driver.GetExecutor(), o.left}
}

type outageExecutor struct {
	riverdriver.Executor
	left *atomic.Int32
}

func (e outageExecutor) Ping(ctx context.Context) error {
	if e.left.Add(-1) >= 0 {
		return errors.New("the database is away")
	}
	return e.Executor.Ping(ctx)
}

// filled gives a queue that holds some jobs, and the number of its starts that are to fail.
func filled(t *testing.T, jobs ...Job) (*Queue[*sql.Tx], *atomic.Int32) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=synchronous(OFF)")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	db.SetMaxOpenConns(1)
	failures := new(atomic.Int32)
	q, err := Open[*sql.Tx](t.Context(), outage{riversqlite.New(db), failures})
	must(t, err)
	tx, err := db.Begin()
	must(t, err)
	must(t, q.Insert(t.Context(), tx, jobs))
	must(t, tx.Commit())
	return q, failures
}

func TestJobsRunAfterAStartThatFailed(t *testing.T) {
	q, failures := filled(t, Job{Look{"late"}, time.Now()})
	failures.Store(1)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var ran string
	must(t, q.Run(ctx, Handlers{Look: func(_ context.Context, tree string) error {
		ran = tree
		stop()
		return nil
	}}))
	if ran != "late" || failures.Load() >= 0 {
		t.Errorf("%q ran, with %d failures left", ran, failures.Load())
	}
}

func TestAJobRunsAgainWhenItAsksToAndWhenItFails(t *testing.T) {
	q, _ := filled(t, Job{Deliver{"pager"}, time.Now()})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	const wait = 400 * time.Millisecond
	var runs []time.Time
	must(t, q.Run(ctx, Handlers{Deliver: func(context.Context, string) error {
		runs = append(runs, time.Now())
		switch len(runs) {
		case 1:
			return RetryAfter(wait)
		case 2:
			return errors.New("failed")
		}
		stop()
		return nil
	}}))
	if len(runs) != 3 || runs[1].Sub(runs[0]) < wait {
		t.Errorf("it ran at %v", runs)
	}
}

func TestOnlyADistantJobNeedsTheLeader(t *testing.T) {
	q, _ := filled(t, Job{Look{"near"}, time.Now().Add(electionTime / 2)}, Job{Look{"distant"}, time.Now().Add(time.Hour)})
	listed, err := q.silent.JobList(t.Context(), river.NewJobListParams())
	must(t, err)
	if near, distant := listed.Jobs[0].State, listed.Jobs[1].State; near != rivertype.JobStateAvailable || distant != rivertype.JobStateScheduled {
		t.Errorf("the near one is %s, and the distant one %s", near, distant)
	}
}

func TestPendingListsMoreThanOnePage(t *testing.T) {
	at := time.Now().Add(time.Hour)
	want := []Job{{Deliver{"pager"}, at}}
	for i := range listPage {
		want = append(want, Job{Look{strconv.Itoa(i)}, at})
	}
	q, _ := filled(t, want...)
	got, err := q.Pending(t.Context())
	must(t, err)
	if len(got) != len(want) {
		t.Fatalf("it lists %d of %d", len(got), len(want))
	}
	for i, job := range got {
		if job.Args != want[i].Args || job.At.Before(at) || job.At.Sub(at) > 2*precision {
			t.Fatalf("job %d is %v, want %v", i, job, want[i])
		}
	}
}
