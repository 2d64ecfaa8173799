//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// answerWait is how long a client waits for one node before it tries again.
const answerWait = 5 * time.Second

// retryAfter is how long a client pauses before it does.
const retryAfter = 20 * time.Millisecond

// revision is the one of MCP that the agents and the witness speak.
const revision = "2025-06-18"

// reply has the status 0 if no whole answer came.
type reply struct {
	status int
	gjson.Result
}

// answered reports whether a node took the request up, to carry it out or to refuse it.
func (r reply) answered() bool {
	return r.status != 0 && r.status != http.StatusServiceUnavailable && !r.setAside()
}

// setAside reports a refusal that lasts only until a person resumes the run, which too many kills have met.
func (r reply) setAside() bool {
	return r.status == http.StatusConflict && strings.Contains(r.Raw, "it is set aside")
}

func (r reply) databaseAway() bool {
	return strings.Contains(r.Raw, "the database cannot be used") || strings.Contains(r.Raw, "the server's disk is full")
}

// pick waits for a node that serves, as a load balancer with a health check would.
func (t *torture) pick(ctx context.Context) *process {
	for ctx.Err() == nil {
		for _, i := range rand.Perm(len(t.nodes)) {
			if l := t.nodes[i].current.Load(); l.serves() && !l.shunned.Load() {
				return l
			}
		}
		pause(ctx, 10*time.Millisecond)
	}
	return nil
}

func (l *process) open(ctx context.Context, token, route string, body any) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	r, err := http.NewRequestWithContext(ctx, method, *l.url.Load()+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if path == "/mcp" {
		r.Header.Set("Accept", "application/json, text/event-stream")
		r.Header.Set("Mcp-Protocol-Version", revision)
	}
	return l.client.Do(r)
}

// exchange makes one request of a node.
func (t *torture) exchange(ctx context.Context, l *process, token, route string, body any) reply {
	unheard := t.unheard.Load()
	got := l.ask(ctx, token, route, body)
	if got.databaseAway() {
		t.refused.Add(1)
	}
	if !got.answered() || got.databaseAway() {
		l.failed.Add(1)
	}
	if unheard%2 == 1 || unheard != t.unheard.Load() {
		return reply{}
	}
	return got
}

func (l *process) ask(ctx context.Context, token, route string, body any) reply {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	resp, err := l.open(ctx, token, route, body)
	if err != nil {
		return reply{}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if resp.Header.Get("Content-Type") == "text/event-stream" {
		_, data, _ = bytes.Cut(data, []byte("data: "))
	}
	if err != nil || resp.StatusCode == http.StatusOK && !gjson.ValidBytes(data) {
		return reply{}
	}
	return reply{resp.StatusCode, gjson.ParseBytes(data)}
}

// try makes one honest request of one node. Only these count as the work by which kills are timed.
func (t *torture) try(ctx context.Context, token, route string, body any) reply {
	l := t.pick(ctx)
	if l == nil {
		return reply{}
	}
	if body != nil {
		l.busy.Add(1)
		defer l.busy.Add(-1)
	}
	got := t.exchange(ctx, l, token, route, body)
	if body != nil && got.status != 0 && !got.databaseAway() {
		l.served.Add(1)
	}
	if got.answered() && got.status != http.StatusOK && got.status != http.StatusConflict {
		t.findings.add(strange, "%s: %d: %s", route, got.status, got.Raw)
	}
	return got
}

// tryDishonest makes one request for a dishonest run. Any refusal is in order, but no internal error.
func (t *torture) tryDishonest(ctx context.Context, token, route string, body any) reply {
	l := t.pick(ctx)
	if l == nil {
		return reply{}
	}
	got := t.exchange(ctx, l, token, route, body)
	if got.answered() && got.status >= http.StatusInternalServerError {
		t.findings.add(strange, "%s: %d: %s", route, got.status, got.Raw)
	}
	return got
}

// untilAnswered repeats [torture.try] until a node answers.
func (t *torture) untilAnswered(ctx context.Context, token, route string, body any) reply {
	return untilAnswered(ctx, func() reply { return t.try(ctx, token, route, body) })
}

// untilAnsweredDishonest repeats [torture.tryDishonest] until a node answers.
func (t *torture) untilAnsweredDishonest(ctx context.Context, token, route string, body any) reply {
	return untilAnswered(ctx, func() reply { return t.tryDishonest(ctx, token, route, body) })
}

// untilAnswered gives the status 0 only once ctx has ended.
func untilAnswered(ctx context.Context, request func() reply) reply {
	for {
		got := request()
		if got.answered() {
			return got
		}
		if !pause(ctx, retryAfter) {
			return reply{}
		}
	}
}

type object = map[string]any
