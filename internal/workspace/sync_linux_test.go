package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

type lines = []string

// Each row is run as events tell of it, as a walk finds it, and as a new server finds it.
func TestChangesGoBothWays(t *testing.T) {
	t.Parallel()
	hideEnv := Rules{Hide: lines{".env"}}
	modules := Rules{Private: lines{"mods"}}
	rows := []struct {
		name                 string
		rules                Rules
		start, person, agent lines
		// copy is real, unless it is given.
		real, copy, waiting lines
	}{
		{name: "add, edit and delete", start: lines{"a=1", "b=1"}, agent: lines{"a=2", "rm b", "d/c=3"},
			real: lines{"a=2", "d/", "d/c=3"}},
		{name: "the person's", start: lines{"a=1", "b=1"}, person: lines{"a=2", "rm b", "d/c=3"}, real: lines{"a=2", "d/", "d/c=3"}},
		{name: "empty folders", start: lines{"old/"}, agent: lines{"rm old", "new/er/"}, real: lines{"new/", "new/er/"}},
		{name: "modes", start: lines{"a=1", "d/", "b=1"}, agent: lines{"chmod 755 a", "chmod 700 d"}, person: lines{"chmod 600 b"},
			real: lines{"a=1 (755)", "b=1 (600)", "d/ (700)"}},
		{name: "an edit keeps the mode", start: lines{"a=1", "chmod 750 a"}, agent: lines{"a=2"}, real: lines{"a=2 (750)"}},
		{name: "renamed folders", start: lines{"d/e/f=1", "p/q=2"}, agent: lines{"mv d x"}, person: lines{"mv p y"},
			real: lines{"x/", "x/e/", "x/e/f=1", "y/", "y/q=2"}},
		{name: "the agent changes types", start: lines{"f=1", "d/x=2", "l->f", "g=3"},
			agent: lines{"rm f", "f/x=4", "rm d", "d=5", "rm l", "l=6", "rm g", "g->d"}, real: lines{"f/", "f/x=4", "d=5", "l=6", "g->d"}},
		{name: "the person changes types", start: lines{"f=1", "d/x=2", "l->f", "g=3"},
			person: lines{"rm f", "f/x=4", "rm d", "d=5", "rm l", "l=6", "rm g", "g->/etc"},
			real:   lines{"f/", "f/x=4", "d=5", "l=6", "g->/etc"}},
		{name: "any bytes in a name", agent: lines{"\xff\n\\*/\xfe=1", "l->\xff\xfd"},
			real: lines{"\xff\n\\*/", "\xff\n\\*/\xfe=1", "l->\xff\xfd"}},
		{name: "both edit", start: lines{"a=1"}, person: lines{"a=p"}, agent: lines{"a=q"},
			real: lines{"a=p"}, copy: lines{"a=q"}, waiting: lines{"a: conflict"}},
		{name: "both edit alike", start: lines{"a=1"}, person: lines{"a=2", "d/b=3"}, agent: lines{"a=2", "d/b=3"},
			real: lines{"a=2", "d/", "d/b=3"}},
		{name: "an edit meets a deletion", start: lines{"a=1", "b=1"}, person: lines{"rm a", "b=p"}, agent: lines{"a=q", "rm b"},
			real: lines{"b=p"}, copy: lines{"a=q"}, waiting: lines{"a: conflict", "b: conflict"}},
		{name: "a deleted folder gets a file of the person's", start: lines{"d/a=1"}, person: lines{"d/new=2"}, agent: lines{"rm d"},
			real: lines{"d/", "d/new=2"}},
		{name: "a deleted folder gets a file of the agent's", start: lines{"d/a=1"}, agent: lines{"d/new=2"}, person: lines{"rm d"},
			real: lines{"d/", "d/new=2"}},
		{name: "a deleted folder holds a hidden file", rules: hideEnv, start: lines{"d/e/a=1", "d/e/.env=s", "k=1"}, agent: lines{"rm d"},
			real: lines{"d/", "d/e/", "d/e/.env=s", "k=1"}, copy: lines{"k=1"}},
		{name: "a folder with a hidden file becomes a file", rules: hideEnv, start: lines{"d/.env=s"}, agent: lines{"rm d", "d=1"},
			real: lines{"d/", "d/.env=s"}, copy: lines{"d=1"}, waiting: lines{"d: not-empty"}},
		{name: "a deleted folder holds a control file", start: lines{"d/.envrc=1", "d/a=2"}, agent: lines{"rm d"},
			real: lines{"d/", "d/.envrc=1"}, copy: lines{}, waiting: lines{"d: not-empty", "d/.envrc: control"}},
		{name: "hidden files stay out", rules: Rules{Hide: lines{".env", "./top", "**/*.pem"}}, start: lines{".env=s", "top=s", "d/top=1"},
			person: lines{".env=t", "d/K.PEM=s"}, real: lines{".env=t", "top=s", "d/", "d/top=1", "d/K.PEM=s"},
			copy: lines{"d/", "d/top=1"}},
		{name: "a file at a hidden path", rules: hideEnv, start: lines{".env=s"}, agent: lines{".env=mine"},
			real: lines{".env=s"}, copy: lines{".env=mine"}, waiting: lines{".env: hidden"}},
		{name: "private stays", rules: modules, start: lines{"mods/a=1", "mods/b=1"}, agent: lines{"mods/a=2", "rm mods/b", "d/mods/c=3"},
			real: lines{"mods/", "mods/a=1", "mods/b=1", "d/"}, copy: lines{"mods/", "mods/a=2", "d/", "d/mods/", "d/mods/c=3"}},
		{name: "private follows", rules: modules, start: lines{"mods/p/a=1", "mods/q/b=1"},
			person: lines{"rm mods/q", "mods/p/n/c=2", "mods/l->p"},
			real:   lines{"mods/", "mods/p/", "mods/p/a=1", "mods/p/n/", "mods/p/n/c=2", "mods/l->p"}},
		{name: "a folder with private files goes", rules: modules, start: lines{"d/mods/a=1", "d/b=1"}, agent: lines{"d/mods/c=1"},
			person: lines{"rm d"}},
		{name: "hidden and private", rules: Rules{Hide: lines{"out"}, Private: lines{"out"}}, start: lines{"out/a=1"},
			agent: lines{"out/b=2"},
			real:  lines{"out/", "out/a=1"}, copy: lines{"out/", "out/b=2"}},
		{name: "FIFOs", start: lines{"fifo p"}, person: lines{"fifo q"}, agent: lines{"fifo r"},
			real: lines{"fifo p", "fifo q"}, copy: lines{"fifo r"}},
		{name: "skipped paths", rules: Rules{Skip: lines{"d/data", "f", "missing"}}, start: lines{"d/data/x=1", "f=2"},
			person: lines{"d/data/y=3"},
			real:   lines{"d/", "d/data/", "d/data/x=1", "d/data/y=3", "f=2"}, copy: lines{"d/", "d/data/", "f= (600)"}},
		{name: "the person's new repository", person: lines{"d/.git/config=s"}, real: lines{"d/", "d/.git/", "d/.git/config=s"},
			copy: lines{"d/"}},
		{name: "only", rules: Rules{Only: lines{"src/go/**"}}, start: lines{"a=1"}, agent: lines{"src/go/b=1", "rm a", "doc/c=1"},
			real: lines{"a=1", "src/", "src/go/", "src/go/b=1"}, copy: lines{"src/", "src/go/", "src/go/b=1", "doc/", "doc/c=1"},
			waiting: lines{"a: only", "doc: only", "doc/c: only"}},
		{name: "ask", rules: Rules{Ask: true}, agent: lines{"a=1"}, copy: lines{"a=1"}, waiting: lines{"a: ask"}},
	}
	for _, row := range rows {
		for _, way := range []string{"events", "walk", "resume"} {
			t.Run(row.name+"/"+way, func(t *testing.T) {
				t.Parallel()
				d := openDesk(t, row.rules, row.start...)
				switch way {
				case "walk":
					d.blind()
				case "resume":
					d.close()
				}
				d.person(row.person...)
				before := list(t, d.real)
				d.agent(row.agent...)
				if way == "resume" {
					d.open("record", true)
				}
				d.settle()
				d.sync(Full)
				d.wantReal(row.real...)
				want := row.copy
				if want == nil {
					want = row.real
				}
				d.wantCopy(want...)
				d.wantWaiting(row.waiting...)

				d.openRecord("record")
				d.wantWaiting(row.waiting...)
				d.apply(d.record.Waiting(), true)
				d.undo()
				d.wantReal(before...)
			})
		}
	}
}

// blind is what happens when the system's watches run out.
func (d *desk) blind() {
	d.copy.watcher.mu.Lock()
	defer d.copy.watcher.mu.Unlock()
	d.copy.watcher.giveUp()
}

func statOf(t *testing.T, path ...string) os.FileInfo {
	t.Helper()
	info, err := os.Lstat(filepath.Join(path...))
	must(t, err)
	return info
}

func setTime(t *testing.T, when time.Time, path ...string) {
	t.Helper()
	must(t, os.Chtimes(filepath.Join(path...), when, when))
}

func TestTimesAreKept(t *testing.T) {
	t.Parallel()
	when := func(n int) time.Time { return time.Unix(1_600_000_000+int64(n), 123) }
	d := newDesk(t, "first=1", "mine=1", "theirs=1", "touched=1")
	setTime(t, when(0), d.real, "first")
	d.open("record", false)
	d.agent("mine=2")
	setTime(t, when(1), d.tree, "mine")
	d.person("theirs=2")
	setTime(t, when(2), d.real, "theirs")
	setTime(t, when(3), d.real, "touched")
	d.settle()
	for i, name := range []string{"first", "mine", "theirs", "touched"} {
		original, copied := statOf(t, d.real, name), statOf(t, d.tree, name)
		if !original.ModTime().Equal(when(i)) || !copied.ModTime().Equal(when(i)) {
			t.Errorf("%s has the times %v and %v, want %v", name, original.ModTime(), copied.ModTime(), when(i))
		}
		if os.SameFile(original, copied) {
			t.Errorf("%s is one file on both sides", name)
		}
	}
}

func TestAnEditThatKeepsSizeAndTimeIsFound(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "a=0")
	d.blind()
	when := statOf(t, d.tree, "a").ModTime()
	for i := 1; i < 10; i++ {
		d.agent(fmt.Sprint("a=", i))
		setTime(t, when, d.tree, "a")
		d.settle()
		d.wantReal(fmt.Sprint("a=", i))
	}
}

// A kernel with coarse clocks gives two writes in one tick the same stamp. The test makes that so by hand.
func TestARacyStampIsNotBelieved(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	d.blind()
	d.agent("a=1")
	d.settle()
	d.agent("a=2")
	top, err := d.copy.openInCopy("")
	must(t, err)
	defer top.close()
	seen := &d.copy.index.Top.at("a").Seen[copySide]
	seen.Stamp, err = top.stat("a")
	must(t, err)
	seen.Racy = seen.Stamp.racy(time.Unix(0, seen.Stamp.Changed).Add(4 * time.Millisecond))
	d.settle()
	d.wantReal("a=2")
}

func TestFullFindsWhatHasNoEvent(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Private: lines{"tmp"}}, "a=1", "tmp/")
	must(t, os.Link(filepath.Join(d.tree, "a"), filepath.Join(d.tree, "tmp/a")))
	d.settle()
	d.agent("tmp/a=22")
	d.sync(Full)
	d.wantWaiting("a: ")
}

func TestLostEventsCauseAWalk(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	d.agent("d/a=1")
	w := d.copy.watcher
	w.take(false)
	w.mu.Lock()
	w.note(event{watch: -1, overflow: true}, time.Now())
	w.mu.Unlock()
	d.settle()
	d.wantReal("d/", "d/a=1")
}

func TestQuietWaitsForAFileToBeClosed(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	f, err := os.Create(filepath.Join(d.tree, "open"))
	must(t, err)
	d.agent("closed=1")
	until := func(n int) {
		for len(d.record.Waiting()) < n {
			<-d.copy.News()
			d.sync(Quiet)
		}
	}
	until(1)
	d.wantWaiting("closed: ")
	must(t, f.Close())
	until(2)
	d.wantWaiting("closed: ", "open: ")
}

func TestANewRunGetsTheRealFolder(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Private: lines{"mods"}}, "a=1", "b=1", "d/c=1", "same=1", "mods/m=1", "mods/p/old=1")
	d.agent("a=2", "rm b", "rm d", "d->/etc", ".envrc=x", "junk/x=1", "chmod 0 junk", "mods/mine=1")
	d.close()
	d.person("new=1", "mods/p/new=1", "rm mods/p/old")
	ordinary := lines{"a=1", "b=1", "d/", "d/c=1", "same=1", "new=1", "mods/", "mods/m=1", "mods/p/", "mods/p/new=1"}
	d.open("second", true)
	d.wantCopy(append(ordinary, "mods/mine=1")...)
	d.sync(Full)
	d.wantWaiting()

	d.options.KeepPrivate = false
	d.open("third", false)
	d.wantCopy(ordinary...)

	d.options.KeepPrivate = true
	d.options.Rules.Hide = lines{"m", "same"}
	d.open("fourth", false)
	d.wantCopy("a=1", "b=1", "d/", "d/c=1", "new=1", "mods/", "mods/p/", "mods/p/new=1")
}

func TestALaterStartCopiesOnlyWhatChanged(t *testing.T) {
	d := newDesk(t, "a=1", "b=1", "d/c=1", "mods/m=1")
	d.options.Rules.Private = lines{"mods"}
	time.Sleep(2 * stamp{Changed: 1}.tick())
	d.open("first", false)
	private := statOf(t, d.tree, "mods/m")
	d.close()
	d.person("b=2")
	copied := 0
	atStep(t, func(name string) {
		if name == "file copied" {
			copied++
		}
	})
	d.open("second", false)
	if copied != 1 || !os.SameFile(private, statOf(t, d.tree, "mods/m")) {
		t.Errorf("%d files were copied, or a private one, for one that changed", copied)
	}
}

func TestANewCopyHasWhatWaits(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{Ask: true}, "a=1", "b=1", "c=1")
	d.agent("a=2", "rm b", "c=q", "d/e=3")
	d.person("c=p")
	d.settle()
	d.open("other", false)
	d.open("record", false)
	d.wantCopy("a=2", "c=q", "d/", "d/e=3")
	d.sync(Full)
	d.wantWaiting("a: ask", "b: ask", "c: conflict", "d: ask", "d/e: ask")
}

func TestOneFile(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "f=1", "other=1")
	d.options.Real = filepath.Join(d.real, "f")
	d.open("record", false)
	mount := d.copy.Mounts()[0]
	mounted := statOf(t, mount.Source)
	d.person("f=2", "more=1")
	d.settle()
	d.wantCopy("f=2")
	if mount.Target != d.options.Real || !os.SameFile(mounted, statOf(t, mount.Source)) {
		t.Errorf("%v does not show the person's edit", mount)
	}
	d.agent("f=3")
	d.settle()
	d.wantReal("f=3", "other=1", "more=1")
}

func TestWhatTheAgentLocksIsStillRead(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "d/kept=1")
	d.agent("d/e/f=1", "chmod 0 d/e/f", "chmod 0 d/e", "chmod 0 d", "chmod 0 .")
	d.person("d/new=2")
	d.settle()
	d.wantReal("d/ (700)", "d/kept=1", "d/new=2", "d/e/ (700)", "d/e/f=1 (400)")
	for range 5 {
		d.sync(Now)
	}
	if d.copy.watcher.take(false) != nil {
		t.Error("reading what is locked keeps causing events")
	}
	if mode := statOf(t, d.tree).Mode().Perm(); mode != 0 {
		t.Errorf("the copy was left with the mode %o", mode)
	}
}

func TestWhatCannotBeReadIsLeftAlone(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	d := openDesk(t, Rules{}, "d/f=1", "d/shut/g=1", "later/h=1", "chmod 0 d/f", "chmod 0 d/shut")
	same(t, "omitted", d.copy.Omitted(), "d/f", "d/shut")
	d.person("chmod 0 later")
	d.agent("rm d")
	d.settle()
	d.sync(Full)
	d.wantWaiting()
	d.wantCopy("later/", "later/h=1")
	d.person("chmod 644 d/f", "chmod 755 d/shut", "chmod 755 later")
	d.settle()
	d.wantReal("d/", "d/f=1", "d/shut/", "d/shut/g=1", "later/", "later/h=1")
	d.wantCopy(list(t, d.real)...)
}

func TestAnotherMountIsLeftAlone(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "d/mounted/", "a=1")
	mounted := filepath.Join(d.real, "d/mounted")
	if err := syscall.Mount("tmpfs", mounted, "tmpfs", 0, "size=64k,mode=755"); err != nil {
		t.Skip("cannot mount:", err)
	}
	defer func() { must(t, syscall.Unmount(mounted, syscall.MNT_DETACH)) }()
	d.person("d/mounted/x=1")
	d.open("record", false)
	same(t, "omitted", d.copy.Omitted(), "d/mounted")
	d.agent("rm d")
	d.settle()
	d.wantWaiting()
	d.wantReal("a=1", "d/", "d/mounted/", "d/mounted/x=1")
}

func TestARenameToAnotherCaseWhereCaseIsIgnored(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	if err := syscall.Mount("tmpfs", d.real, "tmpfs", 0, "size=64k,mode=755,casefold"); err != nil {
		t.Skip("cannot mount:", err)
	}
	defer func() { must(t, syscall.Unmount(d.real, syscall.MNT_DETACH)) }()
	top, err := os.Open(d.real)
	must(t, err)
	defer top.Close()
	const casefoldFlag = 0x40000000
	must(t, unix.IoctlSetPointerInt(int(top.Fd()), unix.FS_IOC_SETFLAGS, casefoldFlag))
	d.person("mine=1", "theirs=2", "d/f=3")
	d.open("record", false)
	d.agent("mv mine MINE", "mv d D")
	d.person("mv theirs x", "mv x Theirs")
	d.settle()
	d.wantReal("MINE=1", "Theirs=2", "D/", "D/f=3")
	d.wantCopy("MINE=1", "Theirs=2", "D/", "D/f=3")
}

func TestDepthLimit(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{})
	deepest := strings.Repeat("d/", maxDepth-1)
	d.agent(deepest+"f=1", strings.Repeat("d/", 4*maxDepth))
	d.settle()
	d.approve()
	statOf(t, d.real, deepest+"f")
	d.wantWaiting(deepest + "d/d: limit")
	d.open("second", false)
	d.wantCopy(list(t, d.real)...)
}

func TestPathLengthLimit(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("n", 255)+"/", maxPathBytes/256-1) + strings.Repeat("n", 254) + "/n"
	rules := compile(Rules{})
	if len(longest) != maxPathBytes || rules.classOf(longest) != ordinary || rules.classOf(longest+"n") != hidden {
		t.Errorf("a path of %d bytes is not the longest that is copied", len(longest))
	}
}

func TestTooLargeIsRefusedBeforeCopying(t *testing.T) {
	t.Parallel()
	rows := []struct {
		files int
		bytes int64
		want  string
	}{
		{files: 6, bytes: 12},
		{files: 5, bytes: 12, want: `more than 5 files and folders. Its largest parts have at least: "many" (4 files, 3 B)`},
		{files: 6, bytes: 11, want: `more than 11 B. Its largest parts have at least: "big" (2 files, 9 B), "many"`},
	}
	for _, row := range rows {
		d := newDesk(t, "many/a=1", "many/b=1", "many/c=1", "big/f=123456789", "hidden/x=123456789")
		d.options.Rules.Hide = lines{"hidden"}
		d.options.MaxFiles = row.files
		d.options.MaxBytes = row.bytes
		err := d.tryOpen("record", false)
		if row.want == "" {
			must(t, err)
			continue
		}
		var large *TooLarge
		if !errors.As(err, &large) || !strings.Contains(err.Error(), row.want) || !strings.Contains(err.Error(), "`direct`") {
			t.Errorf("got %v, want %s", err, row.want)
		}
		d.wantCopy()
	}
}

func TestAFolderThatTheDiskCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "huge=")
	must(t, os.Truncate(filepath.Join(d.real, "huge"), 1<<43))
	d.options.MaxBytes = 1 << 50
	err := d.tryOpen("record", false)
	if err == nil || !strings.Contains(err.Error(), "has room for") {
		t.Errorf("got %v", err)
	}
}

func TestWhatARunAddsIsBounded(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.options.MaxBytes = 10
	d.options.MaxFiles = 4
	d.open("record", false)
	d.agent("a=12345", "b=12345", "c=1", "sparse=")
	must(t, os.Truncate(filepath.Join(d.tree, "sparse"), 1<<43))
	d.settle()
	d.approve()
	d.wantReal("a=12345", "b=12345")
	d.wantWaiting("c: limit", "sparse: limit")
	d.agent("e=")
	err := d.copy.Sync(t.Context(), Now)
	if err == nil || !strings.Contains(err.Error(), "limit of 4 paths") {
		t.Errorf("got %v", err)
	}
}

func TestTheLengthOfARunsPathsIsBounded(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.options.MaxFiles = 4
	d.open("record", false)
	long := strings.Repeat("a", 255)
	d.agent(long+"=", long[1:]+"b=", "cc=")
	d.settle()
	d.agent("d=", "e/f/g=")
	err := d.copy.Sync(t.Context(), Now)
	if err == nil || !strings.Contains(err.Error(), "longer in all than the limit of 512 B") {
		t.Errorf("got %v", err)
	}
	if kept := len(d.copy.index.Top.Children); kept != 3 {
		t.Errorf("%d paths are kept in memory, want only the 3 that are recorded", kept)
	}
	must(t, os.Remove(filepath.Join(d.tree, long)))
	must(t, os.RemoveAll(filepath.Join(d.tree, "e")))
	_ = d.copy.Sync(t.Context(), Now) // The record is full until the deletion has been applied.
	d.apply(d.record.Waiting(), false)
	d.settle()
	d.wantReal(long[1:]+"b=", "cc=", "d=")
}

func TestHardLinksDoNotTakeTheRealFolderPastTheDiskTotal(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "mine=1234567890123")
	d.options.MaxGrowth = 10
	d.open("record", false)
	d.agent("a=12345", "mine=3210987654321")
	must(t, os.Link(filepath.Join(d.tree, "a"), filepath.Join(d.tree, "b")))
	d.settle()
	d.agent("c=1")
	d.settle()
	d.wantReal("a=12345", "b=12345", "mine=3210987654321")
	d.wantWaiting("c: disk")
	d.approve()
	d.wantReal("a=12345", "b=12345", "c=1", "mine=3210987654321")
}

func TestHolesStayHoles(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	d := openDesk(t, Rules{})
	d.agent("sparse=start")
	must(t, os.Truncate(filepath.Join(d.tree, "sparse"), size))
	d.settle()
	check := func(root string) {
		info := statOf(t, root, "sparse")
		if used := info.Sys().(*syscall.Stat_t).Blocks * 512; info.Size() != size || used > size/2 {
			t.Errorf("%s has %d bytes, and takes %d", root, info.Size(), used)
		}
	}
	check(d.real)
	d.open("second", false)
	check(d.tree)
}
