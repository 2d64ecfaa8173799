//go:build unix && real

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"behest/internal/server/home"
)

// naming gives the processes whose command line holds text.
func (d *desk) naming(text string) (found map[int]string) {
	found = map[int]string{}
	for line := range strings.Lines(d.output("ps", "-A", "-ww", "-o", "pid=,args=")) {
		if pid, err := strconv.Atoi(strings.Fields(line)[0]); err == nil && strings.Contains(line, text) {
			found[pid] = line
		}
	}
	return found
}

func TestRealUpstreamUnderNpxLeavesNoProcess(t *testing.T) {
	d := newDesk(t)
	// Only this upstream's processes name the inbox of this desk.
	inbox := d.path("inbox")
	configure := func(round int) {
		d.must(d.home.Write(home.Config, anyPort+fmt.Sprintf(`
connectors:
  fs:
    mcp: {command: npx, args: [--offline, --no, --prefix, %q, --, mcp-server-filesystem, %q], env: {ROUND: "%d"}, shared: true}
    operations: {list_allowed_directories: {effect: read}}
`, d.part(".tools/node"), inbox, round)))
	}
	d.write("list.yaml", `
purpose: List the folders
permits: [{op: fs.list_allowed_directories}]
steps: {list: {call: {op: fs.list_allowed_directories}}}
`)
	for round := range 8 {
		configure(round)
		d.want(d.behest("run", "list.yaml"), "state", "done")
		started := d.naming(inbox)
		if len(started) < 2 {
			t.Fatalf("want npx and the server under it, and found %v", started)
		}
		switch round % 4 {
		case 0:
			d.crash()
		case 1:
			configure(-1)
			d.behest("ops", "files")
		case 2:
			for pid, line := range started {
				if strings.Contains(line, "npm exec") {
					d.must(syscall.Kill(pid, syscall.SIGKILL))
				}
			}
		case 3:
			d.behest("stop")
		}
		d.until(fmt.Sprint("these have ended in round ", round, ": ", started), func() bool {
			for pid := range d.naming(inbox) {
				if started[pid] != "" {
					return false
				}
			}
			return true
		})
	}
	if left := d.naming(inbox); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}
