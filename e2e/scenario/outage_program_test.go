//go:build real

package scenario

import (
	"testing"
	"time"
)

func TestRealProgramIsTornDownForAnOutageAndGivenItsResult(t *testing.T) {
	h, site := outageHouse(t, "")
	site.down()
	run := h.issue(anyCall + "steps: {a: {permits: [{op: 'bank.*'}], " + program(`tool bank_book '{"n":1}'`) + "}}\noutput: ${{ steps.a }}")
	h.held(run, "is down")
	h.pass(time.Minute)
	site.up()
	h.pass(30 * time.Second)
	h.want(h.ended(run), "state", "done", "output.result.structuredContent.n", "1")
	h.neverAsked(run)
	h.wantJournal(`book {"n":1}`)
}
