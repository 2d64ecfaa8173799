package store

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/store/storetest"
)

// abandoned is a primary of a test's own, whose synchronous standby has gone since a store was opened on it.
type abandoned struct {
	*testing.T
	store *Store
	url   string
	admin *sql.DB
}

func newAbandoned(t *testing.T) *abandoned {
	storetest.OnlyPostgres(t)
	t.Parallel()
	server, err := storetest.Start()
	must(t, err)
	t.Cleanup(server.Close)
	a := &abandoned{T: t, store: openAt(t, server.URL), url: server.URL, admin: storetest.Editor(t, server.URL)}
	// Each kind of connection is made while commits are still taken.
	must(t, a.store.Join(t.Context(), "seat", ""))
	_, err = a.store.Heartbeat(t.Context())
	must(t, err)
	for _, statement := range []string{`ALTER SYSTEM SET synchronous_standby_names = 'gone'`, `SELECT pg_reload_conf()`} {
		_, err := a.admin.Exec(statement)
		must(t, err)
	}
	return a
}

func (a *abandoned) count(query string) (n int) {
	a.Helper()
	must(a.T, a.admin.QueryRow(query).Scan(&n))
	return n
}

const (
	waitingForStandby = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	countProofs       = `SELECT count(*)` + waitingForStandby + ` AND query LIKE '%emit_message%'`
)

// hangingWrite returns once the commit of a setting waits for the standby. Those before it may pass, until the server has reloaded.
func (a *abandoned) hangingWrite() <-chan error {
	result := make(chan error, 1)
	go func() {
		for {
			err := a.store.Write(context.Background(), func(tx *Tx) error {
				tx.Exec(`INSERT INTO settings SELECT 'write ' || count(*), 'x' FROM settings`)
				return nil
			})
			if err != nil {
				result <- err
				return
			}
		}
	}()
	for a.count(`SELECT count(*)`+waitingForStandby) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	return result
}

func TestACommitWhoseWaitForTheStandbyIsCancelledIsUnsure(t *testing.T) {
	a := newAbandoned(t)
	result := a.hangingWrite()
	before := a.count(`SELECT count(*) FROM settings`)
	a.count(`SELECT count(pg_cancel_backend(pid))` + waitingForStandby)
	select {
	case err := <-result:
		if !errors.Is(err, ErrUnsure) {
			t.Errorf("got %v", err)
		}
	case <-time.After(30 * time.Second):
		t.Fatal("it was taken for a success")
	}
	if after := a.count(`SELECT count(*) FROM settings`); after != before+1 {
		t.Errorf("the primary shows %d rows after %d, so this did not test a commit that the standby lacks", after, before)
	}
}

func TestAPrimaryThatTakesNoCommitIsGivenUp(t *testing.T) {
	a := newAbandoned(t)
	result := a.hangingWrite()
	before := a.count(`SELECT count(*) FROM settings`)
	if _, err := a.store.Heartbeat(t.Context()); err == nil {
		t.Fatal("a heartbeat succeeded")
	}
	if err := <-result; !errors.Is(err, ErrUnsure) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the write must end with its connection, and got %v", err)
	}
	if names, err := Strings(a.store, `SELECT name FROM settings`); err == nil || !strings.Contains(err.Error(), "takes no commit") {
		t.Errorf("it still reads: %q, %v", names, err)
	}
	if after := a.count(`SELECT count(*) FROM settings`); after != before {
		t.Error("the commit was cancelled, which shows it to readers")
	}
	if left := a.count(countProofs); left > 0 {
		t.Errorf("%d attempts to connect have left their sessions behind", left)
	}
}

func TestTheURLCannotLowerACommitOrChooseAStandby(t *testing.T) {
	_, url := nodes(t, 1)
	for given, want := range map[string]string{"local": "on", "remote_write": "on", "remote_apply": "remote_apply"} {
		got, err := Strings(openAt(t, url+"&synchronous_commit="+given), `SHOW synchronous_commit`)
		if !slices.Equal(got, []string{want}) {
			t.Errorf("%s became %q, %v", given, got, err)
		}
	}
	_, err := Open(t.Context(), url+"&target_session_attrs=any&default_transaction_read_only=on", time.Second)
	if err == nil || !strings.Contains(err.Error(), "it is a standby") {
		t.Errorf("got %v", err)
	}
}

func TestAHostThatFailedIsNotTriedFirstAgain(t *testing.T) {
	_, url := nodes(t, 1)
	dead, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer dead.Close()
	var tried atomic.Int64
	go func() {
		for {
			conn, err := dead.Accept()
			if err != nil {
				return
			}
			tried.Add(1)
			conn.Close()
		}
	}()
	s := openAt(t, strings.Replace(url, "@", "@"+dead.Addr().String()+",", 1))
	must(t, s.Write(t.Context(), put("a")))
	// The driver may also dial once to cancel the attempt.
	if n := tried.Load(); n < 1 || n > 2 {
		t.Errorf("it was tried %d times", n)
	}
}

func TestEvictingANodeFreesItsLocksAndNoOthers(t *testing.T) {
	all, url := nodes(t, 3, "a")
	holder, other, bystander := all[0], all[1], all[2]
	db := storetest.Editor(t, url)
	locked := make(chan struct{})
	wake := make(chan struct{})
	woke := make(chan error)
	go func() {
		woke <- holder.WriteTree(t.Context(), "a", then(func(*Tx) error { close(locked); <-wake; return nil }, grow("a")))
	}()
	<-locked
	must(t, other.Evict(t.Context(), bystander.Node()))
	if _, err := db.Exec(`SET lock_timeout = '200ms'; SELECT FROM trees WHERE id = 'a' FOR UPDATE`); err == nil {
		t.Error("the lock went with another node")
	}
	must(t, other.Evict(t.Context(), holder.Node()))
	// This is less than the server's own time-out would take.
	if _, err := db.Exec(`SET lock_timeout = '7s'; SELECT FROM trees WHERE id = 'a' FOR UPDATE`); err != nil {
		t.Errorf("the lock was kept: %v", err)
	}
	close(wake)
	if err := <-woke; err == nil {
		t.Error("the evicted transaction was committed")
	}
}
