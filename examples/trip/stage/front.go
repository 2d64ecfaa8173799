package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

type object = map[string]any

const remoteUser = "X-Remote-User"

// journal holds a line for each thing that the calendar, the airline and the card did or refused.
type journal struct {
	mu    sync.Mutex
	lines strings.Builder
}

func (j *journal) notef(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(&j.lines, "  "+format+"\n", args...)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines.String()
}

// startFront serves the stand-ins, and the gateway to the calendar.
func (s *stage) startFront() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	newAgency(s.journal).routes(mux)
	mux.HandleFunc("POST /v1/chat/completions", chat)
	mux.Handle("/caldav/", http.StripPrefix("/caldav", http.HandlerFunc(s.gateway)))
	mux.HandleFunc("GET /journal", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, s.journal)
	})
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = web.Serve(listener) }()
	s.front = "http://" + listener.Addr().String()
	s.undo = append(s.undo, func() { _ = web.Close() })
	return nil
}

// gateway asks the OAuth server about each token (RFC 7662), since Radicale takes none itself.
func (s *stage) gateway(w http.ResponseWriter, r *http.Request) {
	issuer, _ := url.Parse(s.issuer)
	issuer.User = url.UserPassword("api", "example-api-secret")
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	response, err := http.PostForm(issuer.JoinPath("oauth/introspect").String(), url.Values{"token": {bearer}})
	if err != nil {
		reply(w, http.StatusBadGateway, object{"error": "the OAuth server cannot be reached"})
		return
	}
	defer response.Body.Close()
	var token struct {
		Active bool
		Scope  string
	}
	needed := "calendar.write"
	if r.Method == http.MethodGet {
		needed = "calendar.read"
	}
	err = json.NewDecoder(response.Body).Decode(&token)
	switch {
	case err != nil:
		reply(w, http.StatusBadGateway, object{"error": "the OAuth server gave no answer"})
	case !token.Active:
		s.journal.notef("calendar refused a token that is not active")
		reply(w, http.StatusUnauthorized, object{"error": "invalid_token"})
	case !slices.Contains(strings.Fields(token.Scope), needed):
		reply(w, http.StatusForbidden, object{"error": "insufficient_scope"})
	default:
		s.journal.notef("calendar %s %s, with the scope %s", r.Method, r.URL.Path, token.Scope)
		behind, _ := url.Parse(s.caldav)
		r.Header.Del("Authorization")
		r.Header.Set(remoteUser, "traveller")
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
