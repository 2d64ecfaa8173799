package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func (d *desk) wantNoTemp() {
	d.t.Helper()
	for _, line := range append(list(d.t, d.real), list(d.t, d.tree)...) {
		if strings.Contains(line, tempPrefix) {
			d.t.Errorf("%s was left", line)
		}
	}
}

func hasText(all []string, text string) bool {
	return slices.ContainsFunc(all, func(line string) bool { return strings.Contains(line, text) })
}

// A write is made at each step of a swap, and another at each later step, on the side that the swap changes.
func TestAWriteAtAnyStepOfASwapIsKept(t *testing.T) {
	steps := []string{"staged", "checked", "traded", "refused", "going back", "put back", "cleared"}
	ways := map[string]func(name string) lines{
		"in place": func(text string) lines { return lines{"f=" + text} },
		"renamed":  func(text string) lines { return lines{"saved=" + text, "mv saved f"} },
	}
	for _, swapped := range []side{realSide, copySide} {
		d := openDesk(t, Rules{})
		writer, other := d.real, d.tree
		if swapped == copySide {
			writer, other = other, writer
		}
		n := 0
		try := func(change string, write func(string) lines, first, second string) {
			n++
			folder := fmt.Sprint("case", n)
			d.person(folder + "/")
			if change != "f=new" {
				d.person(folder + "/f=old")
			}
			d.settle()
			edit(t, filepath.Join(other, folder), change)
			last := ""
			todo := []string{first, second}
			atStep(t, func(name string) {
				if len(todo) > 0 && name == todo[0] {
					todo = todo[1:]
					last = "write at " + strings.ReplaceAll(name, " ", "-")
					edit(t, filepath.Join(writer, folder), write(last)...)
				}
			})
			d.settle()
			todo = nil
			d.settle()
			if got := list(t, filepath.Join(writer, folder)); last != "" && !hasText(got, last) {
				t.Errorf("side %d, %q, writes at %q and %q: the last is not in %q", swapped, change, first, second, got)
			}
		}
		for _, change := range []string{"f=new", "f=edited", "rm f"} {
			for _, write := range ways {
				for _, first := range steps {
					try(change, write, first, "never")
					try(change, write, "checked", first)
				}
			}
		}
		d.wantNoTemp()
	}
}

func TestAWriteDuringOpenIsInTheCopyWhenItReturns(t *testing.T) {
	writes := []lines{{"new=a longer text", "mv new f"}, {"f=a longer text"}, {"f=s"}, {"rm f", "f/g=1"}, {"rm f"}}
	for _, write := range writes {
		for _, when := range []string{"disowned", "file opened", "file copied"} {
			d := newDesk(t, "f=short")
			todo := write
			atStep(t, func(name string) {
				if name == when {
					d.person(todo...)
					todo = nil
				}
			})
			d.open("record", false)
			d.wantCopy(list(t, d.real)...)
			d.sync(Full)
			d.wantWaiting()
			if todo != nil {
				t.Errorf("Open has no step %q", when)
			}
		}
	}
}

func TestAFileThatIsOpenedAsItIsReplacedIsKept(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "f=old")
	// This descriptor is a lookup that has not yet become an open.
	looked, err := unix.Open(filepath.Join(d.real, "f"), unix.O_PATH|unix.O_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(looked)
	d.agent("f=new")
	d.sync(Now)
	d.apply(d.record.Waiting(), false)
	must(t, os.WriteFile(procPath(looked), []byte("written late"), 0))
	d.close()
	if got := list(t, d.real); !hasText(got, "=written late") || !hasText(got, "f=new") {
		t.Errorf("the real folder has %q", got)
	}
}

func TestAnAgentThatRacesWithLinksReachesNothingOutside(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Private: lines{"mods"}, Hide: lines{"hidden"}}, "d/f=0", "mods/d/f=0", "f=0")
	outside := filepath.Join(d.home, "outside")
	edit(t, outside, "f=secret", "d/f=secret")
	d.agent("link->"+outside, "mods/link->"+outside, "filelink->"+outside+"/f", "fifo pipe")
	var stop atomic.Bool
	var racer sync.WaitGroup
	racer.Go(func() {
		pairs := [][2]string{{"d", "link"}, {"mods/d", "mods/link"}, {"f", "filelink"}, {"f", "pipe"}}
		for i := 0; !stop.Load(); i++ {
			pair := pairs[i%len(pairs)]
			// The server may have removed either name.
			_ = unix.Renameat2(unix.AT_FDCWD, d.tree+"/"+pair[0], unix.AT_FDCWD, d.tree+"/"+pair[1], unix.RENAME_EXCHANGE)
		}
	})
	for i := range 150 {
		for _, path := range []string{"d/f", "d/new", "mods/d/f", "f"} {
			// The agent's changes may have taken the folder away.
			_ = os.WriteFile(filepath.Join(d.real, path), fmt.Append(nil, i), 0o644)
		}
		if err := d.copy.Sync(t.Context(), Now); err != nil {
			t.Error(err)
			break
		}
		d.apply(d.record.Waiting(), false)
	}
	stop.Store(true)
	racer.Wait()
	same(t, "outside", list(t, outside), "f=secret", "d/", "d/f=secret")
	for _, root := range []string{d.real, d.record.contents.dir} {
		if got := list(t, root); hasText(got, "secret") || hasText(got, "->") {
			t.Errorf("%s has %q", root, got)
		}
	}
}

func TestApplyFollowsNoLinkInTheRealFolder(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "d/f=0", "g=0")
	outside := filepath.Join(d.home, "outside")
	edit(t, outside, "f=0")
	d.agent("d/f=1", "d/new=1", "g=1")
	d.sync(Now)
	d.person("rm d", "d->"+outside, "rm g", "g->"+outside+"/f")
	d.apply(d.record.Waiting(), false)
	d.apply(d.record.Waiting(), true)
	same(t, "outside", list(t, outside), "f=0")
	d.wantReal("d->"+outside, "g=1")
}

// One side appends numbered lines without a pause, while the other's versions are forced over them.
func TestNoAppendIsLostToARealRace(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "f=")
	const appends = 1500
	var done atomic.Bool
	var racer sync.WaitGroup
	racer.Go(func() {
		defer done.Store(true)
		for i := range appends {
			f, err := os.OpenFile(filepath.Join(d.real, "f"), os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				t.Error(err)
				return
			}
			fmt.Fprintf(f, "<%d>", i)
			f.Close()
			if i%3 == 0 {
				// An interrupted pause is only a shorter one.
				_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(i%40)*20_000)), nil)
			}
		}
	})
	var kept strings.Builder
	for i := 0; !done.Load(); i++ {
		d.agent(fmt.Sprint("f=agent", i))
		d.sync(Now)
		for range 3 {
			for _, c := range d.apply(d.record.Waiting(), true) {
				if c.State == Applied && c.Path == "f" {
					kept.WriteString(d.content(d.record.entries["f"].Done.Before))
				}
			}
		}
	}
	racer.Wait()
	d.close()
	all := kept.String() + strings.Join(list(t, d.real), "")
	for i := range appends {
		if !strings.Contains(all, fmt.Sprintf("<%d>", i)) {
			t.Fatalf("append %d is lost", i)
		}
	}
	d.wantNoTemp()
}
