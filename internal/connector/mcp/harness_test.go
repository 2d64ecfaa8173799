package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// patience turns a hang into a failure. No passing test waits for it.
const patience = time.Minute

// TestMain plays a part when the test binary is started as a child.
func TestMain(m *testing.M) {
	switch os.Getenv("PART") {
	case "":
		m.Run()
	case "sdk":
		_ = sdkServer(os.Getenv("REVISION")).Run(context.Background(), &sdk.StdioTransport{})
	case "raw":
		serveRaw("")
	case "noisy":
		long := strings.Repeat("x", maxLogLine+1)
		fmt.Printf("Listening...\n%s\n{\"level\":30}\n", long)
		fmt.Fprintf(os.Stderr, "%s\nwarning\r\n", long)
		serveRaw("")
	case "deaf":
		serveRaw("tools/list")
		_, _ = os.Stdin.Read(make([]byte, 1))
		fmt.Fprintln(os.Stderr, "deaf")
		time.Sleep(patience)
	case "brief":
		serveRaw("tools/call")
	case "crash":
		fmt.Fprint(os.Stderr, "starting\nERP_KEY is not set\nhalf a secr")
		os.Exit(1)
	case "behest":
		_, err := New(wrapped(os.Getenv("WITNESS"))).Tools(context.Background())
		fmt.Println(err)
		time.Sleep(patience)
	}
}

// playing starts the test binary in a part. The race detector would otherwise delay its exit.
func playing(part string) Options {
	return Options{Command: os.Args[0], Env: map[string]string{"PART": part, "GORACE": "atexit_sleep_ms=0"}}
}

// wrapped is an upstream behind a wrapper, with a grandchild that ignores SIGTERM.
// All of them hold the named pipe witness open.
func wrapped(witness string) Options {
	o := playing("sdk")
	const script = `exec 3>"$1"; (trap '' TERM; exec sleep 120) >/dev/null 2>&1 & "$0"; exit`
	o.Command, o.Args = "/bin/sh", []string{"-c", script, o.Command, witness}
	return o
}

func serving(t *testing.T, handler http.Handler) Options {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Options{URL: server.URL}
}

// intercept gives the requests for one method to special, and the rest to next.
func intercept(method string, special http.HandlerFunc, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"method":"`+method+`"`)) {
			special(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// subject is a connector under test, with its log.
type subject struct {
	*Connector
	t     *testing.T
	ctx   context.Context
	lines chan string
}

func connect(t *testing.T, o Options) *subject {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s := &subject{t: t, ctx: ctx, lines: make(chan string, 1000)}
	o.Log = func(line string) { s.lines <- line }
	s.Connector = New(o)
	t.Cleanup(func() { cancel(); s.Close() })
	return s
}

func (s *subject) do(op, args string) (operation.Result, error) {
	return s.Do(s.ctx, connectortest.Call(s.t, op, args))
}

func (s *subject) text(op, args string) string {
	s.t.Helper()
	result, err := s.do(op, args)
	if err != nil || result.IsError {
		s.t.Fatalf("%s: %v %v", op, result, err)
	}
	return result.Text()
}

func (s *subject) tools() *connector.Listing {
	s.t.Helper()
	listing, err := s.Tools(s.ctx)
	if err != nil {
		s.t.Fatal(err)
	}
	return listing
}

// age makes the latest attempt older than any limit.
func (s *subject) age() { s.latest.at = s.latest.at.Add(-2 * connector.ListingLife) }

// log closes the connector and gives the lines not yet taken.
func (s *subject) log() (lines []string) {
	s.Close()
	for len(s.lines) > 0 {
		lines = append(lines, <-s.lines)
	}
	return lines
}

// background starts a call, and gives its outcome and the means to cancel it.
func (s *subject) background(op, args string) (func() string, context.CancelFunc) {
	ctx, cancel := context.WithCancel(s.ctx)
	call, done := connectortest.Call(s.t, op, args), make(chan string, 1)
	go func() { done <- outcome(s.Do(ctx, call)) }()
	return sync.OnceValue(func() string { return receive(s.t, done) }), cancel
}

// outcome is what the gate would make of a call.
func outcome(result operation.Result, err error) string {
	_, notDone := errors.AsType[*connector.NotDone](err)
	away, _ := errors.AsType[*connector.Away](err)
	switch {
	case connector.Unsent(err):
		return "not done"
	case notDone:
		return fmt.Sprint("turned away with ", away.Status)
	case errors.Is(err, connector.ErrUnreadable):
		return "unreadable"
	case err != nil:
		return "in doubt"
	}
	return value.Text(result)
}

// verdict is outcome without the details of a failure, or of an answer that could not be read.
func verdict(result operation.Result, err error) string {
	switch {
	case err == nil && result.IsError:
		return "failed"
	case object(result.Structured)[operation.UnreadableField] != nil && len(object(result.Structured)) == 1 && result.Content == nil:
		return "done unread"
	}
	return outcome(result, err)
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatal("the signal never came")
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
