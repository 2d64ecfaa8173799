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

// revision is the one of MCP that the agents and the witness speak.
const revision = "2025-06-18"

// reply has the status 0 if no whole answer came.
type reply struct {
	status int
	gjson.Result
}

// pick waits for a node that serves, as a load balancer with a health check would.
func (t *trial) pick(ctx context.Context) *life {
	for ctx.Err() == nil {
		for _, i := range rand.Perm(len(t.nodes)) {
			if l := t.nodes[i].life.Load(); l.serves() {
				return l
			}
		}
		pause(ctx, 10*time.Millisecond)
	}
	return nil
}

func (l *life) open(ctx context.Context, token, route string, body any) (*http.Response, error) {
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

// try makes one request of one node.
func (t *trial) try(ctx context.Context, token, route string, body any) reply {
	l := t.pick(ctx)
	if l == nil {
		return reply{}
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	if body != nil {
		l.busy.Add(1)
		defer l.busy.Add(-1)
	}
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
	if bytes.Contains(data, []byte("the database cannot be used")) {
		t.refused.Add(1)
	} else if body != nil {
		l.served.Add(1)
	}
	switch resp.StatusCode {
	case http.StatusOK, http.StatusConflict, http.StatusServiceUnavailable:
	default:
		t.findings.add(strange, "%s: %s: %s", route, resp.Status, data)
	}
	return reply{resp.StatusCode, gjson.ParseBytes(data)}
}

// insist repeats a request until a node answers it. The status is 0 only once ctx has ended.
func (t *trial) insist(ctx context.Context, token, route string, body any) reply {
	for {
		if r := t.try(ctx, token, route, body); r.status != 0 && r.status != http.StatusServiceUnavailable {
			return r
		} else if !pause(ctx, 20*time.Millisecond) {
			return reply{}
		}
	}
}

type object = map[string]any
