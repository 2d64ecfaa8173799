package mcp

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector/connectortest"
)

func TestACallThatIsHeldUpOnItsWayIsNotSentPastItsDeadline(t *testing.T) {
	for _, where := range []string{"for its token", "on its connection", "for a child's input"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			var arrived, listed atomic.Bool
			call := connectortest.Call(t, "say", say(`"result":{}`, 0))
			standStill := func(here string) {
				if here == where && listed.Load() {
					time.Sleep(time.Until(call.Deadline))
				}
			}
			raw := rawHandler("application/json")
			o := serving(t, intercept("tools/call", func(w http.ResponseWriter, r *http.Request) { arrived.Store(true); raw(w, r) }, raw))
			o.Bearer = func(context.Context, string) (string, error) { standStill("for its token"); return "token", nil }
			if where == "for a child's input" {
				o = playing("raw")
			}
			s := connect(t, o)
			s.tools()
			call.Deadline = time.Now().Add(200 * time.Millisecond)
			listed.Store(true)
			if c, ok := s.latest.session.transport.(*child); ok {
				c.writing <- struct{}{}
				go func() { standStill(where); <-c.writing }()
			}
			frozen := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { standStill("on its connection") }}
			equal(t, "outcome", outcome(s.Do(httptrace.WithClientTrace(s.ctx, frozen), call)), "not done")
			listed.Store(false)
			equal(t, "arrived", arrived.Load(), false)
			equal(t, "the next call", outcome(s.do("say", say(`"result":{}`, 0))), "{}")
		})
	}
}
