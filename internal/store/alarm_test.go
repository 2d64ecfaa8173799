package store

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"
)

func alarm(tree string, at time.Time) func(*Tx) error {
	return func(tx *Tx) error { tx.Alarm(tree, at); return nil }
}

// listen rings alarms until the test ends, and gives each tree once ring has dealt with it.
func listen(t *testing.T, s *Store, ring func(ctx context.Context, tree string) error) <-chan string {
	rung, stopped := make(chan string, 1000), make(chan struct{})
	go func() {
		defer close(stopped)
		s.RingAlarms(t.Context(), func(ctx context.Context, tree string) error {
			if tree == "" {
				return nil
			}
			defer func() { rung <- tree }()
			return ring(ctx, tree)
		})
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
	rung := listen(t, s, func(context.Context, string) error {
		if early := time.Until(at); early > 0 {
			t.Errorf("an alarm rang %s early", early)
		}
		return nil
	})
	if tree := <-rung; tree != "kept" {
		t.Errorf("%s rang", tree)
	}
	if undone, err := Strings(s, `SELECT id FROM river_job WHERE args ->> 'tree' = 'undone'`); err != nil || len(undone) > 0 {
		t.Errorf("the alarm of a failed transaction is set: %v, %v", undone, err)
	}
}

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

// watchedStarts gives the error of each start of River that fails.
type watchedStarts struct {
	starter
	failed chan error
}

func (w watchedStarts) Start(ctx context.Context) error {
	err := w.starter.Start(ctx)
	if err != nil {
		w.failed <- err
	}
	return err
}

func TestAlarmsRingAfterAStartThatFailed(t *testing.T) {
	s, _ := open(t)
	rename := func(from, to string) {
		must(t, s.Write(t.Context(), func(tx *Tx) error { tx.Exec(`ALTER TABLE ` + from + ` RENAME TO ` + to); return nil }))
	}
	must(t, s.Write(t.Context(), alarm("late", time.Now())))
	rename("river_queue", "hidden")
	failed := make(chan error, 100)
	s.alarms.client = watchedStarts{s.alarms.client, failed}
	rung := listen(t, s, func(context.Context, string) error { return nil })
	<-failed
	rename("hidden", "river_queue")
	select {
	case tree := <-rung:
		if tree != "late" {
			t.Errorf("%s rang", tree)
		}
	case <-time.After(time.Minute):
		t.Error("no alarm rang")
	}
}
