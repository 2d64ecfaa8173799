package model

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/operation"
)

const hi = `{"choices": [{"finish_reason": "stop", "message": {"content": "Hi"}}]}`

// provider answers each request with the next handler, and then with the last again.
func provider(t *testing.T, handlers ...http.HandlerFunc) (c *Connector, sends *atomic.Int64) {
	sends = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(sends.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return New(Options{API: "openai", URL: server.URL, Name: "small"}), sends
}

func answer(status int, retryAfter, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func outcome(err error) string {
	switch {
	case err == nil:
		return "done"
	case notDone(err):
		return "not done"
	case errors.Is(err, connector.ErrUnreadable):
		return "unreadable"
	}
	return "in doubt"
}

func TestWhatOneAnswerProves(t *testing.T) {
	for _, test := range []struct {
		handler       http.HandlerFunc
		want, message string
	}{
		{answer(400, "", `{"error": {"message": "too long"}}`), "not done", "400: too long"},
		{answer(404, "", "no such page"), "not done", "no such page"},
		{answer(307, "", ""), "not done", "307"},
		{answer(500, "0", `{"error": {"message": "broken"}}`), "in doubt", "broken"},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "in doubt", ""},
		{func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, "in doubt", ""},
		{answer(200, "", "<html>"), "unreadable", "url and api"},
		{answer(200, "", hi+strings.Repeat(" ", operation.MaxResult)), "unreadable", "8 MiB"},
	} {
		c, sends := provider(t, test.handler)
		if _, err := ask(t, c, hello); outcome(err) != test.want || !strings.Contains(err.Error(), test.message) || sends.Load() != 1 {
			t.Errorf("after %d sends, %s: %v; want %s: %s", sends.Load(), outcome(err), err, test.want, test.message)
		}
	}
}

func TestABusyProviderIsLeftToTheGate(t *testing.T) {
	for _, test := range []struct {
		handler http.HandlerFunc
		want    string
		away    bool
	}{
		{answer(429, "7", ""), "not done", true}, {answer(503, "7", ""), "not done", true}, {answer(529, "7", ""), "not done", true},
		{answer(502, "7", ""), "in doubt", true}, {answer(429, "7", `{"error": {"code": "insufficient_quota"}}`), "not done", false},
	} {
		c, sends := provider(t, test.handler)
		_, err := ask(t, c, hello)
		if away, ok := errors.AsType[*connector.Away](err); outcome(err) != test.want || ok != test.away || ok && away.After != 7*time.Second || sends.Load() != 1 {
			t.Errorf("%v, after %d sends", err, sends.Load())
		}
	}
}

func TestNothingIsSentAfterTheDeadline(t *testing.T) {
	c, sends := provider(t, answer(200, "", hi))
	call := connectortest.Call(t, "chat", hello)
	call.Deadline = time.Now().Add(-time.Second)
	if _, err := c.Do(t.Context(), call); !notDone(err) || sends.Load() != 0 {
		t.Errorf("%v, after %d sends", err, sends.Load())
	}
}

func TestTheMaximumIsRenamedOnceItsNameIsRefused(t *testing.T) {
	c, sends := provider(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"max_tokens"`) {
			answer(400, "", `{"error": {"code": "unsupported_parameter", "param": "max_tokens"}}`)(w, r)
		} else if strings.Contains(string(body), `"max_completion_tokens":50`) {
			fmt.Fprint(w, hi)
		}
	})
	for _, want := range []int64{2, 3} {
		if _, err := ask(t, c, hello); err != nil || sends.Load() != want {
			t.Errorf("%v, after %d sends; want %d", err, sends.Load(), want)
		}
	}
}

func TestSettingsAreResolvedAtEachCallAndNeverQuoted(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		echo := fmt.Sprint(r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("Team"))
		seen <- echo
		http.Error(w, echo, http.StatusUnauthorized)
	}))
	defer server.Close()
	secrets := map[string]string{"credential://url": server.URL + "/v1/?k=secret-query", "credential://team": "secret-team"}
	c := New(Options{API: "openai", Name: "small", URL: "credential://url", Key: "credential://key", Headers: map[string]string{"Team": "credential://team"},
		Resolve: func(_ context.Context, setting string) (string, error) {
			if secrets[setting] == "" {
				return "", errors.New("it is not set")
			}
			return secrets[setting], nil
		}})
	fails := func(want string) {
		t.Helper()
		_, err := ask(t, c, hello)
		if !notDone(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Fatalf("got %v; want %s", err, want)
		}
	}
	fails("key: it is not set")
	for _, key := range []string{"secret-one", "secret-two"} {
		secrets["credential://key"] = key
		if fails("401"); <-seen != "/v1/chat/completions?k=secret-query Bearer "+key+" secret-team" {
			t.Errorf("%s was not sent", key)
		}
	}
	server.Close()
	fails("refused")
	secrets["credential://key"] = "secret\n"
	fails("key holds a line break")
	secrets["credential://key"], secrets["credential://url"] = "secret", "secret url"
	fails("not an http or https URL")
}
