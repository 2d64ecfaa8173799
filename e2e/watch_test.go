//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// longWrite is a workflow that asks to change the first and last of 300 lines, and all of the middle hundred.
func (d *desk) longWrite() {
	var before, after strings.Builder
	for i := range 300 {
		fmt.Fprintln(&before, "line", i)
		if i == 0 || i == 299 || i/100 == 1 {
			after.WriteString("new ")
		}
		fmt.Fprintln(&after, "line", i)
	}
	d.write("long.txt", before.String())
	d.write("long.yaml", fmt.Sprintf(`purpose: Edit
permits: [{op: files.write, args: {path: ./other.txt, text: {}}}]
steps: {edit: {call: {op: files.write, args: {path: long.txt, text: %q}}}}`, after.String()))
}

func TestAWorkflowsPromptPagesADiffAndKeepsAPermit(t *testing.T) {
	d := newDesk(t)
	d.longWrite()
	run := d.terminal("run", "long.yaml")
	run.expect("-line 0")
	run.expect("Enter shows the next page")
	run.press("y\n")
	run.expect("Enter shows the next page")
	run.press("a\n")
	run.expect("+new line 299")
	run.expect("p always for this project")
	run.expect(prompt)
	if strings.Contains(run.text(), "line 50") || strings.Contains(d.read("long.txt"), "new") {
		t.Fatal("an unchanged line was shown, or a yes was taken before the question")
	}
	run.press("p\n")
	run.exits(0)
	d.longWrite()
	d.want(d.behest("run", "long.yaml", "--no-wait"), "state", "done")
	d.says(d.read("long.txt"), "new line 299")
}

func TestTheWatchAnswersByKey(t *testing.T) {
	d := newDesk(t)
	d.longWrite()
	d.write("ask.yaml", "purpose: Ask\nsteps: {how: {person: How?, output: {carrier: {type: string}}}}\noutput: ${{ steps.how.carrier }}")
	watch := d.terminal("requests", "--watch")
	watch.expect("Nothing waits for you")
	edit := d.outcome("run", "long.yaml", "--no-wait").Get("run").Str
	watch.expect("y once   r this run   p always for this project   n no")
	watch.press("G")
	watch.expect("+new line 299")
	watch.press("r")
	watch.expect("is done")
	d.says(d.read("long.txt"), "new line 299")
	d.want(d.behest("show", edit), "permits.#", "2")

	ask := d.outcome("run", "ask.yaml", "--no-wait").Get("run").Str
	watch.expect("a fill in the form")
	watch.press("a")
	watch.expect("Enter takes it")
	watch.press("post")
	watch.expect("> post_")
	watch.press("\r")
	watch.expect("Answered")
	d.want(d.behest("resume", ask), "output", "post")
	watch.press("q")
	watch.expect("\x1b[?1049l")
	watch.exits(0)
}
