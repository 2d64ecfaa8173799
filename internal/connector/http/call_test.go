package http

import (
	"compress/gzip"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func TestWhatAReplyProves(t *testing.T) {
	const doubt = "in doubt"
	for _, test := range []struct {
		op         string
		status     int
		body, want string
	}{
		{"pay", 201, `{"id":9007199254740993,"fee":0.10}`, `{"structuredContent":{"fee":0.10,"id":9007199254740993}}`},
		{"pay", 204, "", `{"structuredContent":{"status":204}}`},
		{"balance", 200, "[1]", `{"structuredContent":[1]}`},
		{"balance", 200, "fine\xff", `{"content":[{"text":"fine` + "\uFFFD" + `","type":"text"}]}`},
		{"balance", 200, `{"a":1,"a":2}`, `{"content":[{"text":"{\"a\":1,\"a\":2}","type":"text"}]}`},
		{"pay", 402, `[7]`, `{"content":[{"text":"the server answered 402 Payment Required\n[7]","type":"text"}],"structuredContent":{"body":[7],"status":402},"isError":true}`},
		{"balance", 302, "", `"structuredContent":{"status":302},"isError":true}`},
		{"pay", 303, "", doubt},
		{"pay", 307, "", doubt},
		{"pay", 408, "", doubt},
		{"pay", 500, "", doubt},
		{"balance", 503, "", doubt},
	} {
		u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		})
		result, err := do(t, open(t, Options{URL: u.URL, Routes: bank}), test.op, "{}")
		got := value.Text(result)
		if err != nil {
			got = doubt
		}
		if !strings.HasSuffix(got, test.want) || notDone(err) || len(u.seen()) != 1 {
			t.Errorf("%s answered %d: %s, %v, after %q; want %s", test.op, test.status, got, err, u.seen(), test.want)
		}
	}
}

func TestALostReplyIsInDoubtAndNotSentAgain(t *testing.T) {
	for op := range bank {
		for _, partial := range []string{"", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}", "nonsense\r\n\r\n"} {
			var calls atomic.Int32
			u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				// The first call would leave a pool a connection to reuse.
				if calls.Add(1) == 2 {
					conn, _, _ := http.NewResponseController(w).Hijack()
					fmt.Fprint(conn, partial)
					conn.Close()
				}
			})
			c, call := open(t, Options{URL: u.URL, Routes: bank}), connectortest.Call(t, op, "{}")
			call.KeyHeader = "Idempotency-Key"
			if _, err := c.Do(t.Context(), call); err != nil {
				t.Fatal(err)
			}
			if _, err := c.Do(t.Context(), call); err == nil || notDone(err) || calls.Load() != 2 || u.header(call.KeyHeader) != call.Key {
				t.Errorf("%s answered %q: %v, after %d requests", op, partial, err, calls.Load())
			}
		}
	}
}

func TestACallThatEndsUnansweredIsInDoubt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	u := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := open(t, Options{URL: u.URL, Routes: bank}).Do(ctx, connectortest.Call(t, "pay", "{}")); !errors.Is(err, context.Canceled) || notDone(err) {
		t.Errorf("got %v", err)
	}
}

func TestWhatWasNeverSentIsNotDone(t *testing.T) {
	plain, secure := serve(t, nil), unstarted(t, nil)
	secure.StartTLS()
	late := connectortest.Call(t, "pay", "{}")
	late.Deadline = time.Now().Add(-time.Second)
	_, lateErr := open(t, Options{URL: plain.URL, Routes: bank}).Do(t.Context(), late)
	_, untrusted := do(t, open(t, Options{URL: secure.URL, Routes: bank}), "pay", "{}")
	plain.Close()
	_, refused := do(t, open(t, Options{URL: plain.URL, Routes: bank}), "pay", "{}")
	for _, err := range []error{lateErr, untrusted, refused} {
		if !notDone(err) || strings.Contains(err.Error(), "127.0.0.1") || len(plain.seen())+len(secure.seen()) > 0 {
			t.Errorf("got %v, after %q and %q", err, plain.seen(), secure.seen())
		}
	}
	trusting := open(t, Options{URL: secure.URL, Routes: bank})
	trusting.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	trusting.transport.TLSClientConfig.RootCAs.AddCert(secure.Certificate())
	checkSent(t, secure, trusting, []sent{{"pay", "{}", "POST /pay {}"}})
}

func TestABodyPastTheLimitIsUnreadable(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		_, _ = io.WriteString(packed, strings.Repeat("a", operation.MaxResult+1))
	})
	if _, err := do(t, open(t, Options{URL: u.URL, Routes: bank}), "pay", "{}"); !errors.Is(err, connector.ErrUnreadable) || notDone(err) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyRequests(t *testing.T) {
	start := time.Now().Truncate(time.Second)
	for _, test := range []struct {
		retryAfter string
		refusals   int32
		within     time.Duration
		waits      string
		done       bool
	}{
		{"3", 2, time.Hour, "[3s 3s]", true},
		{start.Add(7 * time.Second).UTC().Format(http.TimeFormat), 2, time.Hour, "[7s 0s]", true},
		{"-1", 1, time.Hour, "[1s]", true},
		{"", 99, time.Hour, "[1s 2s 4s 8s]", false},
		{"40", 99, 80 * time.Second, "[40s]", false},
		{"61", 1, time.Hour, "[]", false},
		{"99999999999999999999", 1, time.Hour, "[]", false},
	} {
		var calls atomic.Int32
		u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) <= test.refusals {
				w.Header().Set("Retry-After", test.retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		c, call := open(t, Options{URL: u.URL, Routes: bank}), connectortest.Call(t, "pay", `{"amount":5}`)
		now, waits := start, []time.Duration{}
		call.Deadline, c.now = start.Add(test.within), func() time.Time { return now }
		c.wait = func(_ context.Context, d time.Duration) error { now, waits = now.Add(d), append(waits, d); return nil }
		_, err := c.Do(t.Context(), call)
		if seen := u.seen(); fmt.Sprint(waits) != test.waits || test.done != (err == nil) || test.done == notDone(err) ||
			len(seen) != len(waits)+1 || seen[len(waits)] != `POST /pay {"amount":5}` {
			t.Errorf("Retry-After %q: %v, after waiting %v and sending %q", test.retryAfter, err, waits, seen)
		}
	}
}

func TestACallThatEndsWhileWaitingIsNotDone(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	c := open(t, Options{URL: u.URL, Routes: bank})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c.wait = func(ctx context.Context, _ time.Duration) error { cancel(); return sleep(ctx, time.Hour) }
	if _, err := c.Do(ctx, connectortest.Call(t, "pay", "{}")); !notDone(err) || len(u.seen()) != 1 {
		t.Errorf("got %v, after %q", err, u.seen())
	}
}
