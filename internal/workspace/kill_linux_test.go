package workspace

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// TestServerProcess is the child of the tests that kill. It does one job of a server's, and dies at the given step.
func TestServerProcess(t *testing.T) {
	home := os.Getenv("WORKSPACE_HOME")
	if home == "" {
		t.Skip("only as a child")
	}
	left, err := strconv.Atoi(os.Getenv("WORKSPACE_STEPS"))
	must(t, err)
	d := deskAt(t, home)
	raced := os.Getenv("WORKSPACE_JOB") != "race"
	step = func(name string) {
		if name == "checked" && !raced {
			raced = true
			d.person("f=raced")
		}
		left--
		if left == 0 {
			must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	}
	d.do(os.Getenv("WORKSPACE_JOB"))
}

func (d *desk) do(job string) {
	d.t.Helper()
	switch job {
	case "undo":
		d.openRecord("record")
		d.undo()
	case "approve":
		d.openRecord("record")
		d.apply(d.record.Waiting(), true)
	default:
		d.open("record", true)
		d.settle()
	}
	d.close()
}

// doUntil does a job in another process, which is killed at the given step. It reports whether the job got that far.
func (d *desk) doUntil(job string, steps int) bool {
	d.t.Helper()
	d.close()
	child := exec.Command(os.Args[0], "-test.run=^TestServerProcess$")
	child.Env = append(os.Environ(), "WORKSPACE_HOME="+d.home, "WORKSPACE_JOB="+job, fmt.Sprint("WORKSPACE_STEPS=", steps))
	out, err := child.CombinedOutput()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return true
	}
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", job, err, out)
	}
	return false
}

// A child holds its parent's descriptors for a moment as it starts, and a file that another test has just written would
// count as open. So the tests that start children do not run beside the others.
func TestAKillAtEveryStepLosesNothing(t *testing.T) {
	start := lines{"edited=0", "gone/f=0", "type=0", "theirs=0"}
	agent := lines{"edited=a", "rm gone", "rm type", "type/l->x"}
	person := lines{"theirs=p"}
	applied := lines{"edited=a", "type/", "type/l->x", "theirs=p"}
	undone := lines{"edited=0", "gone/", "gone/f=0", "type=0", "theirs=p"}
	rows := []struct {
		name, job    string
		before, then func(d *desk)
	}{
		{"the first start", "sync", func(d *desk) { d.person(start...) }, func(d *desk) {
			d.do("sync")
			d.wantCopy(list(d.t, d.real)...)
			d.wantReal(append(start, "gone/")...)
		}},
		{"sync and apply", "sync", func(d *desk) {
			d.person(start...)
			d.do("sync")
			d.agent(agent...)
			d.person(person...)
		}, func(d *desk) {
			d.do("sync")
			d.wantReal(applied...)
			d.wantCopy(applied...)
			d.do("undo")
			d.wantReal(undone...)
		}},
		{"the folder is moved after the kill", "sync", func(d *desk) {
			d.person("d/f=0")
			d.open("record", false)
			d.agent("d/f=a")
		}, func(d *desk) {
			d.open("record", true)
			if !hasText(list(d.t, d.real), "/f=a") && !hasText(list(d.t, d.tree), "/f=a") {
				d.t.Error("the agent's version is lost")
			}
		}},
		{"undo", "undo", func(d *desk) {
			d.person(undone...)
			d.open("record", false)
			d.agent(agent...)
			d.settle()
		}, func(d *desk) {
			d.do("undo")
			d.wantReal(undone...)
		}},
		{"a swap that must go back", "race", func(d *desk) {
			d.person("f=0")
			d.open("record", false)
			d.agent("f=a")
		}, func(d *desk) {
			d.open("record", true)
			d.settle()
			d.wantCopy("f=a")
			if len(d.record.Waiting()) == 0 {
				d.wantReal("f=a")
				d.undo()
				d.wantReal("f=0")
				return
			}
			d.wantReal("f=raced")
		}},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			steps := 0
			for killed := true; killed && !t.Failed(); {
				steps++
				d := newDesk(t)
				row.before(d)
				killed = d.doUntil(row.job, steps)
				if strings.Contains(row.name, "moved") {
					d.person("mv d elsewhere/d")
				}
				d.openRecord("record")
				if got := list(t, d.real); hasText(got, tempPrefix) {
					t.Errorf("the real folder has %q", got)
				}
				row.then(d)
				d.close()
			}
			if t.Failed() || steps < 8 {
				t.Errorf("stopped at step %d", steps)
			}
		})
	}
}

// model knows, from the edits alone, which versions must still exist. Each text that is written is unique.
type model struct {
	*desk
	random *rand.Rand
	count  int
	// last has what each side last wrote at each path, until that side or one who saw it writes there again.
	last [2]map[string]string
	log  []string
}

// files gives the text of each file, the target of each link and "/" for each folder, by path.
func files(t testing.TB, root string) map[string]string {
	all := map[string]string{}
	for _, line := range list(t, root) {
		line, _, _ = strings.Cut(line, " ")
		path, text, isFile := strings.Cut(strings.Replace(line, "->", "=", 1), "=")
		if !isFile {
			text = "/"
		}
		all[strings.TrimSuffix(path, "/")] = text
	}
	return all
}

// edit makes one random edit on a side, under the given folder.
func (m *model) edit(s side, under string) {
	root := []string{m.real, m.tree}[s]
	path := under
	for range 1 + m.random.IntN(3) {
		path = join(path, string("abc"[m.random.IntN(3)]))
	}
	m.count++
	text := fmt.Sprint("v", m.count)
	var edits lines
	for above := parentOf(path); above != ""; above = parentOf(above) {
		info, err := os.Lstat(filepath.Join(root, above))
		if err == nil && !info.IsDir() {
			edits = lines{"rm " + above}
		}
	}
	info, err := os.Lstat(filepath.Join(root, path))
	exists := err == nil && edits == nil
	if len(edits) == 0 && exists {
		edits = lines{"rm " + path}
	}
	switch choice := m.random.IntN(10); {
	case choice < 3 && exists && info.Mode().IsRegular():
		edits = lines{path + "=" + text}
	case choice < 5:
		edits = append(edits, path+"="+text)
	case choice == 5:
		edits = append(edits, path+"="+text, "chmod 755 "+path)
	case choice == 6:
		edits = append(edits, path+"->"+text)
	case choice == 7:
		edits = append(edits, path+"/", "chmod 750 "+path)
	case choice == 8 && exists:
		edits = lines{"mv " + path + " " + join(under, text)}
	}
	before := files(m.t, root)
	edit(m.t, root, edits...)
	m.log = append(m.log, fmt.Sprint([]string{"person", "agent"}[s], edits))
	after := files(m.t, root)
	for path, text := range before {
		if after[path] == text {
			continue
		}
		delete(m.last[s], path)
		if strings.Contains(path, tempPrefix) {
			// A killed server had this version under a temporary name, and the person has removed its folder.
			maps.DeleteFunc(m.last[s], func(p, last string) bool { return last == text && parentOf(p) == parentOf(path) })
		}
		if s == realSide && m.last[copySide][path] == text {
			delete(m.last[copySide], path)
		}
	}
	for path, text := range after {
		switch {
		case before[path] == text:
		case strings.Contains(path, tempPrefix):
			// A killed server's, which went along with a renamed folder.
		case text == "/":
			delete(m.last[s], path)
		default:
			m.last[s][path] = text
		}
	}
}

// check is for when both sides have been synced.
func (m *model) check() {
	original, copied := files(m.t, m.real), files(m.t, m.tree)
	waits, replaced := map[string]string{}, map[string]string{}
	for _, c := range m.record.Changes() {
		if c.State == Applied {
			replaced[c.Path] = m.content(c.Before)
		} else {
			waits[c.Path] = m.content(c.After)
		}
	}
	for path, text := range m.last[realSide] {
		if original[path] != text && replaced[path] != text {
			m.t.Errorf("the person's %s=%s is lost", path, text)
		}
	}
	for path, text := range m.last[copySide] {
		if copied[path] != text || original[path] != text && waits[path] != text {
			m.t.Errorf("the agent's %s=%s is lost", path, text)
		}
	}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(original)), slices.Collect(maps.Keys(copied))) {
		// A folder stays on one side for as long as a change in it waits.
		explained := original[path] == copied[path] || original[path]+copied[path] == "/" && len(waits) > 0
		for above := path; above != ""; above = parentOf(above) {
			_, found := waits[above]
			explained = explained || found
		}
		if !explained {
			m.t.Errorf("%s is %q in the real folder and %q in the copy, and nothing waits", path, original[path], copied[path])
		}
	}
	m.wantNoTemp()
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{desk: newDesk(t), random: rand.New(rand.NewPCG(seed, 0)), last: [2]map[string]string{{}, {}}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(strings.Join(m.log, "\n"))
		}
	})
	return m
}

func (m *model) kill(job string) {
	steps := 1 + m.random.IntN(30)
	m.log = append(m.log, fmt.Sprint(job, " until step ", steps))
	m.doUntil(job, steps)
}

// eachSeed runs a test for a few seeds, or for as many as WORKSPACE_SEEDS says.
func eachSeed(t *testing.T, test func(m *model)) {
	seeds, err := strconv.Atoi(os.Getenv("WORKSPACE_SEEDS"))
	if err != nil {
		seeds = 5
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(newModel(t, uint64(seed))) })
	}
}

func TestRandomEditsOnBothSidesLoseNoVersion(t *testing.T) {
	eachSeed(t, func(m *model) {
		for range 12 {
			m.edit(realSide, "")
		}
		m.open("record", false)
		for range 30 {
			for range 1 + m.random.IntN(5) {
				m.edit(side(m.random.IntN(2)), "")
			}
			switch m.random.IntN(8) {
			case 0:
				m.kill("sync")
			case 1:
				m.kill("approve")
			default:
				m.log = append(m.log, "sync")
				if m.copy == nil {
					m.open("record", true)
				}
				m.settle()
				m.check()
			}
			if m.t.Failed() {
				return
			}
		}
		m.open("record", true)
		for range 3 {
			m.approve()
		}
		m.check()
		// Only a file in place of a folder that has the person's files in it cannot be approved.
		for _, c := range m.record.Waiting() {
			if c.Why.Code != NotEmpty || len(list(m.t, filepath.Join(m.real, c.Path))) == 0 {
				m.t.Errorf("%s still waits: it %s", c.Path, c.Why.Words)
			}
		}
	})
}

// The person keeps to a folder of their own here, so what undo must leave is the start, with that folder as they left it.
func TestUndoAfterRandomEditsRestoresEveryByte(t *testing.T) {
	eachSeed(t, func(m *model) {
		m.person("theirs/")
		for range 20 {
			m.edit(realSide, "")
		}
		notTheirs := func(line string) bool { return !strings.HasPrefix(line, "theirs/") }
		theirs := func(line string) bool { return !notTheirs(line) }
		start := slices.DeleteFunc(list(m.t, m.real), theirs)
		m.open("record", false)
		for range 6 {
			for range 6 {
				m.edit(copySide, "")
			}
			m.edit(realSide, "theirs")
			if m.random.IntN(2) == 0 {
				m.kill("sync")
			} else {
				m.do("sync")
			}
		}
		m.do("sync")
		m.wantCopy(list(m.t, m.real)...)
		want := slices.Concat(start, slices.DeleteFunc(list(m.t, m.real), notTheirs))
		m.kill("undo")
		m.do("undo")
		m.wantReal(want...)
	})
}
