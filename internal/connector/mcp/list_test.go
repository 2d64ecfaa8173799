package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
)

func TestDefinitionsAreKeptByteForByte(t *testing.T) {
	onEachCarrier(t, func(t *testing.T, s *subject) {
		var got []string
		for _, tool := range s.tools().Tools {
			got = append(got, tool.Name, string(tool.Definition))
		}
		equal(t, "tools", strings.Join(got, " "), "broken "+brokenTool+" say "+richTool)
		equal(t, "log", strings.Join(s.log(), "\n"), "the tools at positions [1 3] have no name of their own, and are left out")
	})
}

func TestAllPagesAreListed(t *testing.T) {
	var names []string
	for _, tool := range connect(t, playing("sdk")).tools().Tools {
		names = append(names, tool.Name)
	}
	equal(t, "names", strings.Join(names, " "), "die echo env hang pid revision")
}

func TestEndlessPagesAreRefused(t *testing.T) {
	s := connect(t, serving(t, intercept("tools/list", func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ID int }
		_ = json.NewDecoder(r.Body).Decode(&request)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":{"tools":[],"nextCursor":"page-%[1]d"}}`, request.ID)
	}, rawHandler("application/json"))))
	if _, err := s.Tools(s.ctx); !errors.Is(err, connector.ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}

func TestListingIsKeptUntilItIsOld(t *testing.T) {
	var lists atomic.Int32
	raw := rawHandler("application/json")
	s := connect(t, serving(t, intercept("tools/list", func(w http.ResponseWriter, r *http.Request) { lists.Add(1); raw(w, r) }, raw)))
	first := s.tools()
	equal(t, "fresh listing", s.tools(), first)
	equal(t, "lists while fresh", lists.Load(), 1)
	s.age()
	equal(t, "unchanged listing", s.tools(), first)
	equal(t, "lists once old", lists.Load(), 2)
}

func TestAnnouncedChangeIsListed(t *testing.T) {
	for _, revision := range []string{handshakeRevision, statelessRevision} {
		t.Run(revision, func(t *testing.T) {
			server := sdkServer(revision)
			s := connect(t, serving(t, streamable(server, revision)))
			first := s.tools()
			// The upstream drops what it announces before the stream is open, so it keeps announcing.
			for tick := time.Tick(50 * time.Millisecond); !s.latest.session.changed.Load(); <-tick {
				if s.ctx.Err() != nil {
					t.Fatal("no announcement came")
				}
				addTool(server, "new", nil)
			}
			equal(t, "tools", len(s.tools().Tools), len(first.Tools)+1)
		})
	}
}

func TestConnectingIsSharedAndOutlivesAWaiter(t *testing.T) {
	arrived, release := make(chan struct{}, 10), make(chan struct{})
	raw := rawHandler("application/json")
	s := connect(t, serving(t, intercept("initialize", func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-release
		raw(w, r)
	}, raw)))
	impatient, giveUp := s.background("say", say(`"result":{}`, 0))
	receive(t, arrived)
	patient, _ := s.background("say", say(`"result":{}`, 0))
	giveUp()
	equal(t, "the first waiter", impatient(), "not done")
	close(release)
	equal(t, "the second waiter", patient(), "{}")
	equal(t, "further handshakes", len(arrived), 0)
}

func TestACallThatWaitsToConnectIsNotSentPastItsDeadline(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	raw := rawHandler("application/json")
	s := connect(t, serving(t, intercept("initialize", func(w http.ResponseWriter, r *http.Request) { <-release; raw(w, r) }, raw)))
	call := connectortest.Call(t, "say", say(`"result":{}`, 0))
	call.Deadline = time.Now().Add(10 * time.Millisecond)
	equal(t, "outcome", outcome(s.Do(s.ctx, call)), "not done")
	equal(t, "the end of its context", s.ctx.Err(), nil)
}

func TestStatelessCallsMirrorTheirArguments(t *testing.T) {
	server := sdkServer(statelessRevision)
	schema := json.RawMessage(`{"type":"object","properties":{"city":{"type":"string","x-mcp-header":"City"},
		"more":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`)
	server.AddTool(&sdk.Tool{Name: "route", InputSchema: schema}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		text := r.Extra.Header.Get("Mcp-Param-City") + " " + r.Extra.Header.Get("Mcp-Param-N")
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
	})
	s := connect(t, serving(t, streamable(server, statelessRevision)))
	equal(t, "headers", s.text("route", `{"city":"Köln","more":{"n":7}}`), "=?base64?S8O2bG4=?= 7")
}
