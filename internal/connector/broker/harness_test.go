package broker

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	httpapi "behest/internal/connector/http"
)

// hijacked, if a test sets it, may take the place of a broker's own work.
var hijacked = func() {}

func TestMain(m *testing.M) {
	hijacked()
	Init()
	m.Run()
}

// rig is a broker in this process, whose sockets a test can cut and whose clock it can move.
type rig struct {
	Options
	ahead atomic.Int64

	mu      sync.Mutex
	sockets []net.Conn
	running int
}

func newRig(settings Settings) *rig {
	r := &rig{}
	r.Options = Options{
		Settings: settings,
		Secrets:  func() map[string]string { return map[string]string{"own": "own-secret"} },
		Scrub:    strings.NewReplacer("another-secret", "[secret another]").Replace,
		Now:      func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
		Launch: func(ctx context.Context) (net.Conn, func() error, error) {
			conn, wait, err := InCore(ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sockets = append(r.sockets, conn)
			r.running++
			return conn, func() error {
				err := wait()
				r.mu.Lock()
				defer r.mu.Unlock()
				r.running--
				return err
			}, err
		},
	}
	return r
}

func (r *rig) open(t testing.TB) *Session {
	s := New(r.Options).Open(nil)
	t.Cleanup(func() { s.Close() })
	return s
}

func (r *rig) counts() (started, running int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sockets), r.running
}

func (r *rig) kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sockets[len(r.sockets)-1].Close()
}

// api gives the settings of a connector whose one operation, post, reaches handler.
func api(t testing.TB, handler http.HandlerFunc) Settings {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return Settings{HTTP: &httpapi.Options{URL: server.URL, Headers: map[string]string{"X-Key": "credential://own"},
		Routes: map[string]httpapi.Route{"post": {Method: "POST", Path: "/", Input: map[string]any{"type": "object", "additionalProperties": true}}}}}
}

// liar is a broker that starts properly, and answers each later request as it likes.
type liar struct {
	peer   *peer
	answer func(l *liar, k kind, m message) (message, error)
}

func (l *liar) notice(kind, message) {}

func (l *liar) limit(k kind) limit { return whole(header{Kind: k}) }

func (l *liar) serve(_ context.Context, k kind, m message) (message, error) {
	if k == kindClose {
		return message{}, nil
	}
	return l.answer(l, k, m)
}

func lying(t *testing.T, answer func(l *liar, k kind, m message) (message, error)) *Session {
	r := newRig(Settings{HTTP: &httpapi.Options{}})
	r.Launch = func(context.Context) (net.Conn, func() error, error) {
		ours, theirs := net.Pipe()
		return ours, inBackground(func() error {
			start, err := readFrame(bufio.NewReader(theirs), whole)
			l := &liar{answer: answer}
			l.peer = newPeer(theirs, l)
			l.peer.answer(start.ID, message{}, nil)
			l.peer.read()
			return err
		}), nil
	}
	return r.open(t)
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}
