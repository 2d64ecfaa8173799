package store

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"behest/internal/store/jobs"
	"behest/internal/store/storetest"
)

func alarm(tree string, at time.Time) func(*Tx) error {
	return func(tx *Tx) error { tx.Alarm(tree, at); return nil }
}

// listen rings alarms until the test ends, and gives each tree once ring has dealt with it.
func listen(t *testing.T, s *Store, ring func(ctx context.Context, tree string) error) <-chan string {
	rung, stopped := make(chan string, 1000), make(chan struct{})
	go func() {
		defer close(stopped)
		err := s.RunJobs(t.Context(), jobs.Handlers{Look: func(ctx context.Context, tree string) error {
			if tree == "" {
				return nil
			}
			defer func() { rung <- tree }()
			return ring(ctx, tree)
		}})
		if err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-stopped })
	return rung
}

func TestAnAlarmOutlivesTheProcessButNotItsTransaction(t *testing.T) {
	s, path := open(t)
	at := time.Now().Add(300 * time.Millisecond)
	refuse := func(*Tx) error { return errors.New("refused") }
	errs := together(s, then(alarm("undone", time.Now()), refuse), alarm("kept", at), alarm("distant", at.Add(time.Hour)))
	must(t, errors.Join(errs[1:]...))
	must(t, s.Close())
	s = openAt(t, path)
	wantAlarms(t, s, "kept", "distant")
	rung := listen(t, s, func(context.Context, string) error {
		if early := time.Until(at); early > 0 {
			t.Errorf("an alarm rang %s early", early)
		}
		return nil
	})
	if tree := <-rung; tree != "kept" {
		t.Errorf("%s rang", tree)
	}
}

func wantAlarms(t *testing.T, s *Store, want ...string) {
	t.Helper()
	pending, err := s.PendingJobs(t.Context())
	must(t, err)
	var got []string
	for _, job := range pending {
		got = append(got, job.Args.(jobs.Look).Tree)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("alarms are set for %q, want %q", got, want)
	}
}

func TestAnAlarmIsLostWithTheCommitThatFails(t *testing.T) {
	s, _ := open(t)
	// A local statement is sent only as its transaction ends.
	failLate := func(tx *Tx) error {
		tx.Local().Exec(`INSERT INTO nowhere VALUES (1)`)
		return nil
	}
	if s.Write(t.Context(), then(alarm("lost", time.Now()), failLate)) == nil {
		t.Fatal("it did not fail")
	}
	wantAlarms(t, s)
}

func TestACommitIsLostWithTheAlarmThatFails(t *testing.T) {
	s, _ := open(t)
	refusedByRiver := func(tx *Tx) error {
		tx.Enqueue(jobs.Job{Args: nameless{}, At: time.Now()})
		return nil
	}
	if s.Write(t.Context(), then(put("lost"), refusedByRiver)) == nil {
		t.Fatal("it did not fail")
	}
	holds(t, s)
}

// nameless is a job that River's table has a constraint against.
type nameless struct{}

func (nameless) Kind() string { return "" }

func TestAlarmsAndWritersShareTheConnection(t *testing.T) {
	const writers, each = 16, 10
	s, _ := open(t)
	rung := listen(t, s, func(ctx context.Context, tree string) error { return s.Write(ctx, put("rung "+tree)) })
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			for i := range each {
				tree := strconv.Itoa(w*each + i)
				if err := s.Write(t.Context(), then(put(tree), alarm(tree, time.Now()))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	for i := 0; i < writers*each && !t.Failed(); i++ {
		<-rung
	}
	if names, err := Strings(s, `SELECT name FROM settings`); err != nil || len(names) != 2*writers*each {
		t.Errorf("%d rows, %v", len(names), err)
	}
}

func TestAlarmsShareARoundTripWithTheCommitAndNotifyOnlyIfDue(t *testing.T) {
	_, url := nodes(t, 1)
	relay := storetest.NewRelay(t, url)
	s := openAt(t, relay.URL)
	relay.Refuse("pg_notify")
	// A statement's first use on a connection takes a trip of its own, and so does the ping of one that has been idle.
	fewest := int64(math.MaxInt64)
	for range 20 {
		near := time.Now().Add(24 * time.Second)
		before := relay.Sends()
		must(t, s.Write(t.Context(), then(alarm("near", near), alarm("distant", near.Add(time.Hour)))))
		fewest = min(fewest, relay.Sends()-before)
	}
	if fewest != 2 {
		t.Errorf("it takes %d round trips", fewest)
	}
	if s.Write(t.Context(), alarm("due", time.Now())) == nil {
		t.Error("an alarm that is due woke no node")
	}
}
