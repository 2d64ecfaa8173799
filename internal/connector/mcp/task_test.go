package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
)

// person answers every form alike.
type person struct{}

func (person) Report(connector.Progress) {}

func (person) Ask(context.Context, string, map[string]any) (connector.Answer, error) {
	return connector.Answer{Fields: map[string]any{"ok": true}}, nil
}

// script is an upstream that gives its replies in turn to all that follows the listing. It repeats the last.
type script struct {
	mu      sync.Mutex
	replies []string
	heard   []string
	// next, if set, is told of each request.
	next chan string
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, reply := gjson.ParseBytes(body), ""
	switch method := request.Get("method").Str; {
	case !request.Get("id").Exists():
		w.WriteHeader(http.StatusAccepted)
		return
	case method == "initialize":
		w.Header().Set(headerSession, "1")
		reply = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"script"}}`
	case method == "tools/list":
		reply = `"result":{"tools":[{"name":"quick"},{"name":"long","execution":{"taskSupport":"required"}},{"name":"resources:read"}]}`
	default:
		s.mu.Lock()
		s.heard = append(s.heard, method+request.Get("params.task").Raw+request.Get("params.inputResponses.q.action").Str)
		reply = s.replies[min(len(s.heard), len(s.replies))-1]
		s.mu.Unlock()
		if s.next != nil {
			s.next <- method
		}
	}
	if reply == "drop" {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id").Raw, reply)
}

const (
	created  = `"result":{"resultType":"task","taskId":"t","status":"working"}`
	working  = `"result":{"status":"working","pollIntervalMs":1}`
	finished = `{"content":[{"text":"ok","type":"text"}]}`
)

func TestACallIsSeenThroughToItsResult(t *testing.T) {
	const (
		completed = `"result":{"status":"completed","result":` + finished + `}`
		form      = `"inputRequests":{"q":{"method":"elicitation/create","params":{"message":"Sure?"}}}`
		asks      = `"result":{"status":"input_required","pollIntervalMs":1,` + form + `}`
		round     = `"result":{"resultType":"input_required",` + form + `}`
		refusal   = `"error":{"code":-32602,"message":"no"}`
	)
	failure := func(text string) string {
		quoted, _ := json.Marshal(text)
		return fmt.Sprintf(`{"content":[{"text":%s,"type":"text"}],"isError":true}`, quoted)
	}
	for _, row := range []struct {
		name, tool  string
		replies     []string
		want, heard string
	}{
		{"a task", "quick", []string{created, working, "drop", completed}, finished, "tools/call tasks/get tasks/get tasks/get"},
		{"a task of 2025-11-25", "long", []string{`"result":{"task":{"taskId":"t"}}`, `"result":` + finished}, finished, "tools/call{} tasks/result"},
		{"a task that asks", "quick", []string{created, asks, `"result":{}`, asks, completed}, finished, "tools/call tasks/get tasks/updateaccept tasks/get tasks/get"},
		{"a task that wants roots", "quick", []string{created, `"result":{"status":"input_required","inputRequests":{"q":{"method":"roots/list"}}}`}, "unreadable", "tools/call tasks/get tasks/cancel"},
		{"a task with an odd result", "quick", []string{created, `"result":{"status":"completed","result":{"structuredContent":NaN}}`}, "done unread", "tools/call tasks/get"},
		{"an odd task that is still at work", "quick", []string{created, `"result":{"status":"working","ttl":NaN}`}, "unreadable", "tools/call tasks/get"},
		{"a failed task", "quick", []string{created, `"result":{"status":"failed","error":{"code":-32603,"message":"broke"}}`}, failure("broke"), "tools/call tasks/get"},
		{"a cancelled task", "quick", []string{created, `"result":{"status":"cancelled"}`}, "unreadable", "tools/call tasks/get"},
		{"a task with no result", "quick", []string{created, `"result":{"status":"completed"}`}, "unreadable", "tools/call tasks/get"},
		{"a forgotten task", "quick", []string{created, refusal}, "unreadable", "tools/call tasks/get"},
		{"a forgotten task of 2025-11-25", "long", []string{`"result":{"task":{"taskId":"t"}}`, refusal}, "in doubt", "tools/call{} tasks/result"},
		{"a second round that is refused", "quick", []string{round, refusal}, failure("no"), "tools/call tools/callaccept"},
		{"rounds without end", "quick", []string{`"result":{"resultType":"input_required","requestState":"s"}`},
			failure("the upstream did not finish the call: it still wanted input after 16 rounds"), strings.Repeat(" tools/call", maxRoundTrips)[1:]},
	} {
		t.Run(row.name, func(t *testing.T) {
			upstream, call := &script{replies: row.replies}, connectortest.Call(t, row.tool, `{}`)
			call.Caller = person{}
			s := connect(t, serving(t, upstream))
			result, err := s.Do(s.ctx, call)
			got := verdict(result, err)
			if result.IsError {
				got = outcome(result, err)
			}
			equal(t, "outcome", got, row.want)
			equal(t, "requests", strings.Join(upstream.heard, " "), row.heard)
		})
	}
}

func TestCancellingACallCancelsItsTask(t *testing.T) {
	upstream := &script{replies: []string{created, `"result":{"status":"working","pollIntervalMs":5000}`}, next: make(chan string, 10)}
	s := connect(t, serving(t, upstream))
	ctx, cancel := context.WithCancelCause(s.ctx)
	go func() { <-upstream.next; <-upstream.next; cancel(connector.ErrCancelled) }()
	equal(t, "outcome", outcome(s.Do(ctx, connectortest.Call(t, "quick", `{}`))), "in doubt")
	equal(t, "the last request", receive(t, upstream.next), "tasks/cancel")
}

func TestAToolCannotTakeTheNameOfAMethod(t *testing.T) {
	equal(t, "tools", len(connect(t, serving(t, &script{})).tools().Tools), 2)
}

func TestAQuestionOnASharedStreamIsNeverGuessedAt(t *testing.T) {
	w := newConnection(t.Context(), func() {})
	first, second := &exchange{id: idOf(1), caller: person{}}, &exchange{id: idOf(2), caller: person{}}
	w.pending.Store(first.id, first)
	equal(t, "with one call", w.callAskedAbout(jsonrpc.ID{}), first)
	w.pending.Store(second.id, second)
	equal(t, "with two", w.callAskedAbout(jsonrpc.ID{}), nil)
	equal(t, "in the response to one", w.callAskedAbout(second.id), second)
	equal(t, "in the response to neither", w.callAskedAbout(idOf(3)), nil)
}

func idOf(n float64) jsonrpc.ID {
	id, _ := jsonrpc.MakeID(n)
	return id
}
