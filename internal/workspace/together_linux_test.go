package workspace

import "testing"

func TestARenameIsNotSplit(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Only: lines{"src"}}, "src/a=1", "src/b=2", "src/c=3")
	d.agent("lib/a=1", "rm src/a", "rm src/b")
	d.settle()
	d.sync(Full)
	d.settle()
	d.wantReal("src/", "src/a=1", "src/c=3")
	d.wantWaiting("lib: only", "lib/a: only", "src/a: moved")
	d.approve()
	d.wantReal("lib/", "lib/a=1", "src/", "src/c=3")

	d.agent("lib/c=3")
	d.settle()
	must(t, d.record.Decline(d.record.Waiting()))
	d.agent("rm src/c")
	d.settle()
	d.wantWaiting("src/c: moved")
}
