package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"behest/internal/door/api/wire"
)

type whoKey struct{}

// stubAPI names the run that it was asked for, and fails in several ways.
func stubAPI() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/runs/{run}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(wire.WarningHeader, "some are left out")
		who := r.Context().Value(whoKey{})
		fmt.Fprintf(w, `{"run": %q, "issuer": "%v", "purpose": %q}`, r.PathValue("run"), who, r.Header.Get("Authorization"))
	})
	mux.HandleFunc("GET /v1/doctor", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"status": 403, "error": "only an owner may do that"}`, http.StatusForbidden)
	})
	mux.Handle("GET /v1/status", http.RedirectHandler("/v1/runs/elsewhere", http.StatusTemporaryRedirect))
	return mux
}

func wantFailure(t *testing.T, err error, status int, message string) {
	t.Helper()
	failure, ok := errors.AsType[*wire.Error](err)
	if !ok || failure.Status != status || failure.Message != message {
		t.Errorf("got %#v, want %d %q", err, status, message)
	}
}

func TestOverTheNetwork(t *testing.T) {
	server := httptest.NewServer(stubAPI())
	defer server.Close()
	warned := ""
	c := New(Options{Find: At(Server{URL: server.URL, Token: "t"}), Warn: func(warning string) { warned = warning }})

	for _, name := range []string{"run_1", "..", "a/../b", "a b+c?d=e#f", "100%s"} {
		run, err := c.Run(name)
		if err != nil || run.Run != name || run.Purpose != "Bearer t" {
			t.Errorf("%q arrived as %q with %q: %v", name, run.Run, run.Purpose, err)
		}
	}
	if warned != "some are left out" {
		t.Errorf("the warning was %q", warned)
	}
	_, err := c.Doctor()
	wantFailure(t, err, http.StatusForbidden, "only an owner may do that")
	_, err = c.People()
	wantFailure(t, err, http.StatusNotFound, server.URL+" answered 404 Not Found")
}

func TestAServerThatBreaksOffIsUnreachable(t *testing.T) {
	for name, begin := range map[string]func(http.ResponseWriter){
		"before its answer": func(http.ResponseWriter) {},
		"within its answer": func(w http.ResponseWriter) {
			fmt.Fprint(w, "{")
			w.(http.Flusher).Flush()
		},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			begin(w)
			panic(http.ErrAbortHandler)
		}))
		_, err := New(Options{Find: At(Server{URL: server.URL})}).Status()
		server.Close()
		if !errors.Is(err, ErrUnreachable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestInProcess(t *testing.T) {
	asAda := func() context.Context { return context.WithValue(t.Context(), whoKey{}, "ada") }
	c := New(Options{Find: At(Server{URL: "http://localhost"}), Transport: InProcess(stubAPI(), asAda)})

	run, err := c.Run("run_1")
	if err != nil || run.Issuer != "ada" {
		t.Errorf("the handler took the caller for %q: %v", run.Issuer, err)
	}
	_, err = c.Doctor()
	wantFailure(t, err, http.StatusForbidden, "only an owner may do that")
	_, err = c.People()
	wantFailure(t, err, http.StatusNotFound, "Not Found")
	_, err = c.Status()
	wantFailure(t, err, http.StatusBadRequest, "Temporary Redirect")
}
