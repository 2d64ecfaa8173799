//go:build linux || darwin

package files_test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"behest/internal/connector/files"
)

func TestNoLinkIsFollowed(t *testing.T) {
	for path, link := range map[string]string{
		"@/top/b/f": "@/top", "@/a/middle/f": "@/a/middle", "@/a/absolute/f": "@/a/absolute",
		"@/a/b/last": "@/a/b/last", "@/dangling": "@/dangling", "@/dangling/f": "@/dangling",
	} {
		d := newDisk(t, tree{
			"ok": "", "a/b/f": "secret",
			"top": "-> a", "a/middle": "-> b", "a/absolute": "-> @/a/b", "a/b/last": "-> f", "dangling": "-> nowhere",
		})
		want := link + " is a symbolic link, and Behest follows none; use the real path"
		d.refusesFile(path, want)
		d.refuses("list", `{"path":"`+path+`"}`, want)
	}
}

func TestForbiddenFolder(t *testing.T) {
	const want = "@/home belongs to Behest"
	d := newDisk(t, tree{"ok": "", "home/keys/k": "secret", "homely/f": "fine", "alias": "-> home"})
	for _, spelling := range []string{"home", "alias"} {
		d.Connector = files.New(d.path(spelling))
		d.refusesFile("@/home/keys/k", want)
		d.refusesFile("@/home/new/f", want)
		d.refuses("list", `{"path":"@/home"}`, want)
		d.gives("read", `{"path":"@/homely/f"}`, `{"text":"fine"}`)
	}
	newDisk(t, nil).refuses("write", `{"path":"@/home/behest.yaml","text":"x"}`, want)
}

func TestPipesAreRefused(t *testing.T) {
	d := newDisk(t, tree{"ok": ""})
	must(t, syscall.Mkfifo(d.path("pipe"), 0o600))
	d.refusesFile("@/pipe", "@/pipe is a pipe")
	d.refusesFile("@/pipe/f", "@/pipe is not a folder")
	d.gives("list", `{"path":"@","glob":"p*"}`, `{"entries":[{"name":"pipe","path":"@/pipe","size":0,"type":"other"}]}`)
}

// whileRepeating calls check until it and change have each run at least so many times.
func whileRepeating(t *testing.T, times int64, change func() error, check func()) {
	var changes atomic.Int64
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	wg.Go(func() {
		for ; !stop.Load(); changes.Add(1) {
			if err := change(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for i := int64(0); (i < times || changes.Load() < times) && !t.Failed(); i++ {
		check()
	}
}

func TestSwapsDuringARead(t *testing.T) {
	for _, test := range []struct{ name, victim, intruder string }{
		{"link for folder", "in", "to-folder"},
		{"link for file", "in/f", "to-file"},
		{"pipe for folder", "in", "pipe"},
		{"pipe for file", "in/f", "pipe"},
	} {
		t.Run(test.name, func(t *testing.T) {
			// The links stay inside their folder, where an os.Root would follow them.
			d := newDisk(t, tree{"in/f": "public", "in/g": "secret", "out/f": "secret", "to-folder": "-> out", "to-file": "-> g"})
			must(t, syscall.Mkfifo(d.path("pipe"), 0o600))
			victim, intruder, aside := d.path(test.victim), d.path(test.intruder), d.path("aside")
			whileRepeating(t, 5000, func() error {
				return errors.Join(os.Rename(victim, aside), os.Rename(intruder, victim), os.Rename(victim, intruder), os.Rename(aside, victim))
			}, func() {
				if got, err := d.do("read", `{"path":"@/in/f"}`); err == nil && got != `{"text":"public"}` {
					t.Errorf("read %s", got)
				}
			})
			d.gives("read", `{"path":"@/in/f"}`, `{"text":"public"}`)
		})
	}
}

func TestReadersSeeWholeFiles(t *testing.T) {
	versions := []string{strings.Repeat("a", 100_000), strings.Repeat("b", 50_000)}
	d, turn := newDisk(t, tree{"f": versions[0]}), 0
	whileRepeating(t, 50, func() error {
		turn++
		_, err := d.do("write", `{"path":"@/f","text":"`+versions[turn%2]+`"}`)
		return err
	}, func() {
		if data, err := os.ReadFile(d.path("f")); string(data) != versions[0] && string(data) != versions[1] {
			t.Errorf("read %d bytes of neither version: %v", len(data), err)
		}
	})
	d.holds(tree{"f": versions[turn%2]})
}

func TestOnlyOneOfManyCreatesAFile(t *testing.T) {
	d := newDisk(t, nil)
	var wins atomic.Int64
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			if _, err := d.do("write", `{"path":"@/a/f","text":"x","overwrite":false}`); err == nil {
				wins.Add(1)
			}
		})
	}
	wg.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d writes succeeded, want 1", wins.Load())
	}
	d.holds(tree{"a": "/", "a/f": "x"})
}
