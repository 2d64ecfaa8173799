//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// folder makes a private folder of files that each hold their own name, and of "name -> target" links.
func folder(t testing.TB, entries ...string) string {
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "sandbox")))) // Short enough for a socket's name.
	t.Cleanup(func() { os.RemoveAll(dir) })
	for _, entry := range entries {
		name, target, link := strings.Cut(entry, " -> ")
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if link {
			check(t, os.Symlink(target, path))
		} else {
			check(t, os.WriteFile(path, []byte(name), 0o600))
		}
	}
	return dir
}

func TestWhatASpecMayNotAsk(t *testing.T) {
	dir := folder(t, "home/key", "homework/a", "w/a", "alias -> home", "w/out -> ../homework", "w/home -> ../home", "loop -> loop")
	at := func(name string) []string { return []string{filepath.Join(dir, name)} }
	for name, c := range map[string]struct {
		spec Spec
		want string
	}{
		"the hidden folder":           {Spec{Read: at("home"), Hide: at("home")}, "must stay hidden"},
		"a file in it":                {Spec{Write: at("home/key"), Hide: at("home")}, "must stay hidden"},
		"a link to it":                {Spec{Read: at("alias/key"), Hide: at("home")}, "must stay hidden"},
		"one hidden by a link's name": {Spec{Read: at("home"), Hide: at("alias")}, "must stay hidden"},
		"a name that only starts so":  {Spec{Read: at("homework"), Hide: at("home")}, ""},
		"a replaceable link to it":    {Spec{Write: at("w"), Hide: at("w/home")}, "could be replaced"},
		"one that could appear":       {Spec{Read: at("w"), Hide: at("w/later")}, "until it exists"},
		"one that is nowhere":         {Spec{Read: at("w"), Hide: at("later")}, ""},
		"a link out of a Write":       {Spec{Write: at("w"), Read: at("w/out")}, "may have written"},
		"a loop of links":             {Spec{Read: at("loop")}, "too many levels"},
		"a missing folder":            {Spec{Read: at("nothing")}, "does not exist"},
		"a relative path":             {Spec{Read: []string{"w"}}, "not an absolute path"},
		"the whole host":              {Spec{Read: []string{"/"}}, "has its own"},
		"the host's processes":        {Spec{Read: []string{"/proc/self/root"}}, "has its own"},
		"an option in a variable":     {Spec{Env: map[string]string{"A": "b\x00--share-net"}}, "no environment can hold"},
		"an option in Dir":            {Spec{Dir: "/\x00--share-net"}, "NUL"},
		"a file outside FilesDir":     {Spec{Files: map[string][]byte{"../helper": nil}}, "plain relative path"},
		"Forward with no socket":      {Spec{Forward: true}, "no socket"},
		"a mount from inside it":      {Spec{Mounts: []Mount{{Source: at("home/key")[0], Target: "/key"}}, Hide: at("home")}, ""},
		"a mount of all of it":        {Spec{Mounts: []Mount{{Source: at("home")[0], Target: "/h"}}, Hide: at("home")}, "must stay hidden"},
		"a mount over the helper":     {Spec{Mounts: []Mount{{Source: dir, Target: helperPath}}}, "has its own"},
		"the bridge's port":           {Spec{Ports: []int{7421}}, "is Behest's"},
		"a negative limit":            {Spec{Limits: Limits{Memory: -1}}, "negative"},
	} {
		c.spec.Command = []string{"true"}
		_, err := newView(c.spec)
		err = errors.Join(err, c.spec.check())
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestSwapMapsEveryIDOnce(t *testing.T) {
	for _, owner := range []int{0, 1000, standInID - 1, standInID, 65534} {
		next := 0
		for _, r := range swap(owner) {
			want := r.ContainerID
			switch want {
			case owner:
				want = standInID
			case standInID:
				want = owner
			}
			if r.ContainerID != next || r.HostID != want {
				t.Errorf("owner %d: range %+v after id %d", owner, r, next)
			}
			next += r.Size
		}
		if next != 1<<32-1 {
			t.Errorf("owner %d: the map ends at %d", owner, next)
		}
	}
}
