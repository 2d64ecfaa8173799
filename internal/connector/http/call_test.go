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
		{"balance", 200, "fine\xff", `{"structuredContent":{"base64":"ZmluZf8=","content_type":"text/plain","size":5}}`},
		{"balance", 200, `{"a":1,"a":2}`, `{"content":[{"text":"{\"a\":1,\"a\":2}","type":"text"}]}`},
		{"pay", 402, `[7]`, `{"content":[{"text":"the server answered 402 Payment Required\n[7]","type":"text"}],"structuredContent":{"body":[7],"status":402},"isError":true}`},
		{"balance", 302, "", `"structuredContent":{"status":302},"isError":true}`},
		{"pay", 303, "", doubt},
		{"pay", 307, "", doubt},
		{"pay", 408, "", doubt},
		{"pay", 499, "", doubt},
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

func TestABodyPastTheLimitFailsAReadAndLeavesAWriteDone(t *testing.T) {
	u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		_, _ = io.WriteString(packed, strings.Repeat("a", operation.MaxResult+1))
	})
	c := open(t, Options{URL: u.URL, Routes: bank})
	if _, err := c.Do(t.Context(), connectortest.Read(t, "balance", "{}")); !errors.Is(err, connector.ErrUnreadable) || notDone(err) {
		t.Errorf("the read: %v", err)
	}
	if got := verdict(do(t, c, "pay", "{}")); !strings.HasPrefix(got, unreadable) || !strings.Contains(got, "larger than 8 MiB") {
		t.Errorf("the write: %s", got)
	}
}

func TestARefusalIsNotDoneAndIsNeverSentAgainHere(t *testing.T) {
	for _, test := range []struct {
		status     int
		retryAfter string
		notDone    bool
		after      time.Duration
	}{
		{429, "3", true, 3 * time.Second},
		{429, "-1", true, 0},
		{429, "99999999999999999999", true, (1<<32 - 1) * time.Second},
		{429, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), true, time.Hour},
		{503, "7", false, 7 * time.Second},
		{503, "", false, 0},
		{502, "7", false, 7 * time.Second},
	} {
		u := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", test.retryAfter)
			w.WriteHeader(test.status)
		})
		_, err := do(t, open(t, Options{URL: u.URL, Routes: bank}), "pay", "{}")
		away, ok := errors.AsType[*connector.Away](err)
		if !ok || notDone(err) != test.notDone || len(u.seen()) != 1 || away.After > test.after || away.After < test.after*9/10 {
			t.Errorf("%d with Retry-After %q: %v, %+v, after %q", test.status, test.retryAfter, err, away, u.seen())
		}
	}
}
