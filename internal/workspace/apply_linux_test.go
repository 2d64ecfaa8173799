package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func wantState(t *testing.T, results []Change, state State, code Code) {
	t.Helper()
	if len(results) != 1 || results[0].State != state || results[0].Why.Code != code {
		t.Fatalf("got %+v, want one that is %s %s", results, state, code)
	}
}

func TestWhatWasShownIsWhatIsApplied(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Ask: true}, "a=0")
	d.agent("a=shown")
	d.sync(Now)
	shown := d.record.Waiting()
	d.agent("a=swapped")
	d.sync(Now)
	wantState(t, d.apply(shown, true), Applied, "")
	d.sync(Now)
	d.wantReal("a=shown")
	d.wantCopy("a=swapped")
	d.wantWaiting("a: ask")
	d.approve()
	d.undo()
	d.wantReal("a=0")
}

func TestSupersededVersionsArePruned(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Ask: true}, "a=start")
	stored := func() int { return len(list(t, d.record.contents.dir)) }
	var shown [][]Change
	for i := range supersededPerPath + 2 {
		d.agent(fmt.Sprint("a=", i))
		d.sync(Now)
		shown = append(shown, d.record.Waiting())
	}
	if stored() != supersededPerPath+2 {
		t.Errorf("%d versions are stored", stored())
	}
	wantState(t, d.apply(shown[0], true), Held, Stale)
	d.record.superseded.expire(&d.record.contents, time.Now())
	wantState(t, d.apply(shown[1], true), Held, Stale)
	if stored() != 2 {
		t.Errorf("%d versions are stored, want the first and the last", stored())
	}
	d.wantReal("a=start")
}

func TestAPersonReplacesOnlyTheVersionThatTheySaw(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "a=0", "chmod 600 a")
	d.agent("a=agent")
	d.sync(Now)
	ready := d.record.Waiting()
	d.person("a=seen")
	shown := d.apply(ready, false)
	wantState(t, shown, Held, Conflict)
	if got := d.content(*shown[0].Theirs) + "," + d.content(shown[0].Before) + "," + d.content(shown[0].After); got != "seen,0,agent" {
		t.Errorf("the versions are %s", got)
	}
	d.openRecord("record")
	d.person("a=unseen")
	wantState(t, d.apply(shown, true), Held, Conflict)
	d.wantReal("a=unseen (600)")
	wantState(t, d.apply(d.record.Waiting(), true), Applied, "")
	d.wantReal("a=agent (600)")
	d.undo()
	d.wantReal("a=unseen (600)")
	wantState(t, d.apply(d.record.Changes(), true), Applied, "")
	d.wantReal("a=agent (600)")
}

func TestHoldAndDeclineLastUntilTheNextVersion(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	d.agent("held=1", "declined=1", "gone=1")
	d.sync(Now)
	waiting := d.record.Waiting()
	must(t, d.record.Decline(waiting[:2]))
	must(t, d.record.Hold(waiting[2:], Reason{Code: "rule"}))
	d.agent("held=1", "declined=1", "rm gone")
	d.open("record", true)
	d.apply(waiting, false)
	d.wantWaiting("held: rule")
	d.wantReal()

	wantState(t, d.apply(waiting[1:2], true), Applied, "")
	d.agent("held=2", "declined=2")
	d.settle()
	d.wantReal("held=2", "declined=2", "gone=1")
	d.wantCopy("held=2", "declined=2", "gone=1")
}

func TestApprovingAFileMakesItsFolders(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Ask: true})
	d.agent("d/e/f=1", "d/g=2", "chmod 700 d")
	d.sync(Now)
	d.apply(d.record.Waiting()[2:3], true)
	d.wantReal("d/ (700)", "d/e/", "d/e/f=1")
	d.wantWaiting("d/g: ask")
}

func TestAFileThatThePersonHasOpenIsNotReplaced(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "log=0")
	f, err := os.OpenFile(filepath.Join(d.real, "log"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	d.agent("log=1")
	d.sync(Now)
	wantState(t, d.apply(d.record.Waiting(), false), Held, InUse)
	must(t, f.Close())
	d.settle()
	d.wantReal("log=1")
}

func TestOwnersAndAttributesAreKept(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	d := newDesk(t, "edited=1", "deleted=1")
	owners := map[string]int{".": 1001, "edited": 1002, "deleted": 1003}
	for name, id := range owners {
		must(t, os.Chown(filepath.Join(d.real, name), id, id))
	}
	hasAttributes := unix.Setxattr(filepath.Join(d.real, "edited"), "user.note", []byte("x"), 0) == nil
	d.open("record", false)
	d.agent("edited=2", "rm deleted", "d/new=1", "d/link->new")
	d.settle()
	d.undo("deleted")
	for name, id := range map[string]uint32{"edited": 1002, "deleted": 1003, "d": 1001, "d/new": 1001, "d/link": 1001} {
		st := statOf(t, d.real, name).Sys().(*syscall.Stat_t)
		if st.Uid != id || st.Gid != id {
			t.Errorf("%s belongs to %d:%d, want %d", name, st.Uid, st.Gid, id)
		}
	}
	if hasAttributes {
		_, err := unix.Getxattr(filepath.Join(d.real, "edited"), "user.note", nil)
		must(t, err)
	}
}

func TestUndo(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "a=p0", "b=p0", "d/e/f=p0", "d/g=p0")
	d.agent("a=a1", "b=a1", "rm d", "new/x=a1", "temp=a1")
	d.settle()
	d.person("a=p1", "new/theirs=p1")
	d.settle()
	d.agent("a=a2", "rm temp")
	d.settle()
	d.agent("a=a3")
	d.settle()
	plan, err := d.record.PlanUndo(nil)
	must(t, err)

	d.person("b=later")
	_, planErr := d.record.PlanUndo(nil)
	_, undoErr := d.record.Undo(t.Context(), plan)
	for _, err := range []error{planErr, undoErr} {
		var later *LaterWork
		if !errors.As(err, &later) {
			t.Fatalf("got %v", err)
		}
		same(t, "later work", later.Paths, "b")
	}
	d.wantReal("a=a3", "b=later", "new/", "new/x=a1", "new/theirs=p1")

	d.undo("a", "d/e/f", "new/")
	d.settle()
	want := lines{"a=p1", "b=later", "d/", "d/e/", "d/e/f=p0", "new/", "new/theirs=p1"}
	d.wantReal(want...)
	d.wantCopy(want...)
}

func TestUndoOutlastsANewModeForTheAgentsFolder(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "a=theirs")
	d.agent("rm a", "a/")
	d.settle()
	d.person("chmod 750 a")
	d.settle()
	d.agent("rm a", "a=mine")
	d.settle()
	d.undo()
	d.wantReal("a=theirs")
}

func TestAJournalThatWasCutShortOpens(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	d.agent("a=1", "b=1")
	d.sync(Now)
	path := d.record.journal.path
	d.close()
	whole, err := os.ReadFile(path)
	must(t, err)
	for tail, want := range map[string]int{string(whole[:len(whole)-3]): 1, string(whole) + "\x00\x00\x00\x00": 2} {
		must(t, os.WriteFile(path, []byte(tail), 0o600))
		d.openRecord("record")
		if got := len(d.record.Waiting()); got != want {
			t.Errorf("%d changes wait, want %d", got, want)
		}
	}
	d.close()
	must(t, os.WriteFile(path, append([]byte("\x03bad"), whole...), 0o600))
	if _, err := OpenRecord(filepath.Dir(path), d.real); err == nil {
		t.Error("a damaged journal opened")
	}
}

// The work is counted in allocations, which a walk of the folder or a pass over the record would multiply.
func TestASyncCostsWhatChanged(t *testing.T) {
	d := openDesk(t, Rules{}, "out/")
	written := 0
	round := func() {
		written++
		d.agent(fmt.Sprintf("out/%d=%d", written, written))
		d.settle()
	}
	early := testing.AllocsPerRun(20, round)
	for range 600 {
		round()
	}
	late := testing.AllocsPerRun(20, round)
	idle := testing.AllocsPerRun(20, func() { d.sync(Now) })
	if late > early*1.3 || idle > 5 {
		t.Errorf("a round took %.0f allocations at first and %.0f later, and an idle sync %.0f", early, late, idle)
	}
}
