//go:build real

package scenario

import (
	"fmt"
	"testing"
)

func TestRealProgramTakesAndReturnsBytes(t *testing.T) {
	h, kept := archiveHouse(t)
	h.write("scan.pdf", pdf(300_000))
	const script = `digest=$(sed 's/.*"$bytes":"\([0-9a-f]*\)".*/\1/')
curl -sf "$BEHEST_MCP_URL/bytes/` + "$(echo $digest | tr 0-9 1-90)" + `" && exit 1
printf '{"out":[{"$base64":"%s","type":"Image/PNG","name":"../x.png"}]}' "$( (printf x; curl -sf "$BEHEST_MCP_URL/bytes/$digest") | base64 -w0)"`
	run := h.must("POST /runs", h.order(archivist+fmt.Sprintf(`
acts:
  mark: {input: {file: {type: bytes}}, output: {out: {type: array, items: {type: bytes}}}, %s}
steps:
  scan: {call: {op: files.read, args: {path: ./scan.pdf}}}
  mark: {act: mark, with: {file: "${{ steps.scan.bytes }}"}}
  sent: {call: {op: archive.post, args: {title: t, file: "${{ steps.mark.out[0] }}"}}}`, program(script)))).get("run")
	h.want(h.ended(run), "state", "done")
	if got := kept.received(); got != "t x.png image/png x"+pdf(300_000) {
		t.Errorf("the archive got %d bytes: %.40q", len(got), got)
	}
}

func TestRealProgramFailsOnBytesThatCannotBeKept(t *testing.T) {
	h := newHouse(t, "")
	returning := func(script string) doc {
		return h.ended(h.must("POST /runs", h.order("permits: []\nsteps: {p: {"+program(script)+"}}")).get("run"))
	}
	const many = `printf '['; for i in $(seq %d); do printf '{"$base64":"","name":"%%s"},' $i; done; echo '0]'`
	h.want(returning(fmt.Sprintf(many, 100)), "state", "done")
	h.want(returning(fmt.Sprintf(many, 101)), "state", "failed", "error.message", "~at most 100 bytes values")
	h.want(returning(`echo '{"$base64":"!"}'`), "state", "failed", "error.message", "~not base64")
	h.want(returning(`echo '{"$base64":"","size":1}'`), "state", "failed", "error.message", "~holds only")
}
