package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/panics"
)

const (
	// SilenceLimit is how long a request waits for a server that gives no sign of life.
	SilenceLimit = 30 * time.Second
	// WorkLimit is how long one waits for a server that is up, unless it is for work that may rightly take any time.
	WorkLimit = 10 * time.Minute

	// After so long with no answer the server is asked whether it is up, the person is told that it has not said, or that it has.
	askAfter    = time.Second
	silentAfter = 2500 * time.Millisecond
	slowAfter   = 5 * time.Second
	// Time is counted in beats, so none passes while this process is itself suspended.
	beat = 250 * time.Millisecond
	// askLimit is how long one such question may take, since a connection that was made to a black hole never recovers.
	askLimit = 10 * time.Second
)

// ErrGaveUp marks a request that was given up because nothing came.
var ErrGaveUp = errors.New("nothing came")

// Notices tell a person of a wait. Each is given the server's URL, and may be called from any goroutine.
type Notices struct {
	// Silent is called when the server stops giving signs of life, and Back when it gives one again.
	Silent, Back func(server string)
	// Slow is called for a request that a live server is slow to answer. The limit is zero if there is none.
	Slow func(server string, limit time.Duration)
}

// Patient is a transport that tells a slow server from a dead one, by asking for /healthz while it waits.
type Patient struct {
	next    http.RoundTripper
	notices Notices
	// Until the next sign of life, silent says that the person has been told, and gaveUp that later requests are not to wait as long.
	silent, gaveUp atomic.Bool
}

// NewPatient wraps a transport, which should have no time limits of its own.
func NewPatient(next http.RoundTripper, notices Notices) *Patient {
	return &Patient{next: next, notices: notices}
}

// RoundTrip gives [ErrGaveUp] once a limit has passed, and so does a read of the body.
func (p *Patient) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	w := &wait{patient: p, ctx: ctx, cancel: cancel, url: request.URL}
	w.blocked.Store(true)
	panics.Go(w.watch)
	response, err := p.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, w.explain(err)
	}
	w.blocked.Store(false)
	w.moved.Store(true)
	w.body = response.Body
	response.Body = w
	return response, nil
}

// heard notes a sign of life.
func (p *Patient) heard(server string) {
	p.gaveUp.Store(false)
	if p.silent.Swap(false) {
		p.notices.Back(server)
	}
}

// isUp takes any whole answer for a sign of life, but for a proxy's word that there is no server behind it.
func (p *Patient) isUp(ctx context.Context, server string) bool {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := p.next.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxErrorBody))
	return err == nil && response.StatusCode != http.StatusBadGateway && response.StatusCode != http.StatusGatewayTimeout
}

// A wait is one request, from its start until the body of its answer is closed. It stands in for that body.
type wait struct {
	patient *Patient
	ctx     context.Context
	cancel  context.CancelCauseFunc
	url     *url.URL
	body    io.ReadCloser
	// blocked is set while the caller waits for the server, and moved whenever something has come.
	blocked, moved atomic.Bool
}

func (w *wait) Read(into []byte) (int, error) {
	w.blocked.Store(true)
	n, err := w.body.Read(into)
	w.blocked.Store(false)
	w.moved.Store(true)
	if err == nil || errors.Is(err, io.EOF) {
		w.patient.heard(w.server())
		return n, err
	}
	return n, w.explain(err)
}

func (w *wait) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}

func (w *wait) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, ErrGaveUp) {
		return cause
	}
	return err
}

// server is the URL without the route, which keeps any prefix that a proxy has.
func (w *wait) server() string {
	prefix, _, _ := strings.Cut(strings.TrimSuffix(w.url.Path, wire.MCPPath), wire.APIPath+"/")
	return w.url.Scheme + "://" + w.url.Host + prefix
}

// isQuiet reports whether the request is one that waits for something to happen, and so is never slow.
func (w *wait) isQuiet() bool {
	wait := w.url.Query().Get("wait")
	return strings.HasSuffix(w.url.Path, wire.MCPPath) || wait != "" && wait != "0"
}

// limit is zero for work that grows with the home, or waits for a person.
func (w *wait) limit() time.Duration {
	lengthy := []string{
		wire.MCPPath, "/export", "/envelopes", "/verify", "/replay", "/suggest", "/evals", "/erase", "/backup", "/login",
		"/attach", "/detach", "/apply", "/undo",
	}
	for _, route := range lengthy {
		if strings.HasSuffix(w.url.Path, route) {
			return 0
		}
	}
	return WorkLimit
}

// watch keeps the request's clocks until it is over.
func (w *wait) watch() {
	beats := time.NewTicker(beat)
	defer beats.Stop()
	// stalled is the time since anything of the answer came, and unheard since any sign of life.
	var stalled, unheard time.Duration
	// answer is nil unless the server is being asked.
	var answer chan bool
	toldSlow := false
	for {
		select {
		case <-w.ctx.Done():
			return
		case up := <-answer:
			answer = nil
			if !up {
				continue
			}
			// A server that has just come back may be about to answer.
			justBack := unheard >= silentAfter
			unheard = 0
			w.patient.heard(w.server())
			if stalled >= slowAfter && !justBack && !toldSlow && !w.isQuiet() {
				toldSlow = true
				w.patient.notices.Slow(w.server(), w.limit())
			}
			continue
		case <-beats.C:
		}
		if moved := w.moved.Swap(false); moved || !w.blocked.Load() {
			stalled = 0
			unheard = 0
			continue
		}
		stalled += beat
		unheard += beat
		if answer == nil && unheard%askAfter == 0 {
			asked := make(chan bool, 1)
			answer = asked
			panics.Go(func() { asked <- w.patient.isUp(w.ctx, w.server()) })
		}
		w.judge(stalled, unheard)
	}
}

// judge tells of a silence, and ends the request at a limit.
func (w *wait) judge(stalled, unheard time.Duration) {
	p := w.patient
	limit := w.limit()
	switch {
	case unheard >= SilenceLimit, unheard >= silentAfter && p.gaveUp.Load():
		p.gaveUp.Store(true)
		w.cancel(fmt.Errorf("%w for %s", ErrGaveUp, SilenceLimit))
	case limit > 0 && stalled >= limit:
		w.cancel(fmt.Errorf("%w for %s, although the server is up", ErrGaveUp, limit))
	case unheard >= silentAfter && !p.silent.Swap(true):
		p.notices.Silent(w.server())
	}
}
