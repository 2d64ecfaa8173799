package repo

import (
	"bytes"
	"maps"
	"strings"
	"testing"
)

func TestAddressesLoseTheirCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://pat:secret@example.com/x.git": "https://example.com/x.git",
		"https://secret@example.com/x.git":     "https://example.com/x.git",
		"https://example.com/x?token=secret":   "https://example.com/x",
		"https://pat:12/secret@example.com/x":  "",
		"https://pat:se#cret@example.com/x":    "",
		"ssh://git:secret@example.com:22/x":    "ssh://git@example.com:22/x",
		"git@example.com:pat/x.git":            "git@example.com:pat/x.git",
		"pat:secret@example.com:x":             "",
		"ext::sh -c secret":                    "",
		"../lib":                               "../lib",
	} {
		if got := withoutCredentials(address); got != want {
			t.Errorf("%s gives %q, want %q", address, got, want)
		}
	}
}

func TestOnlySoundRefsAreRead(t *testing.T) {
	id := strings.Repeat("a", 40)
	out := "refs/heads/main HEAD\n" + id + " refs/heads/main\n" + id + " stash\n" + id + "aa refs/heads/long\n--all refs/heads/option\n"
	bad := []string{"config", "refs/../config", "refs/heads/a b", "refs/heads/a.lock", "refs//a", "refs/\x1b[2J", "refs/\xff"}
	for _, name := range bad {
		out += id + " " + name + "\n"
	}
	got, err := parseRefs(out, 40)
	want := refs{head: "ref: refs/heads/main", "refs/heads/main": id}
	if err != nil || !maps.Equal(got.refs, want) || len(got.stashes) != 1 {
		t.Fatalf("%v, %v", got, err)
	}
	if _, err := parseRefs("refs/behest/x HEAD\n", 40); err == nil {
		t.Fatal("a HEAD outside the branches was taken")
	}
}

func FuzzIndex(f *testing.F) {
	id := bytes.Repeat([]byte{7}, 20)
	for _, version := range []uint32{2, 3, 4} {
		x := index{format: formatSHA1, version: version, trees: []byte("\x00-1 1\ndir\x001 0\n" + string(id))}
		for _, path := range []string{"a", "dir/" + strings.Repeat("b", 5000), "e"} {
			x.entries = append(x.entries, entry{path: path, mode: modeFile | 0o644, id: id, more: flagSkipWorktree * uint16(version%2)})
		}
		if parsed, err := parseIndex(x.bytes(), formatSHA1); err != nil || !maps.Equal(parsed.contents(), x.contents()) {
			f.Fatalf("version %d is not read as it was written: %v", version, err)
		}
		f.Add(x.bytes())
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		x, err := parseIndex(content, formatSHA1)
		if err != nil {
			return
		}
		x.set(map[string]staged{"dir/c": stagedOf(modeLink, id, 0)})
		x.clash()
		again, err := parseIndex(x.bytes(), formatSHA1)
		if err != nil || !maps.Equal(again.contents(), x.contents()) {
			t.Fatalf("what was written reads otherwise: %v", err)
		}
	})
}

func FuzzOutputOfGit(f *testing.F) {
	f.Add("100644 a\x00" + strings.Repeat("x", 20))
	f.Add("40000 .Git\x00" + strings.Repeat("x", 20))
	f.Add("refs/heads/main HEAD\n")
	f.Add("remote.a\"b.url\nx\ny\x00")
	f.Fuzz(func(t *testing.T, out string) {
		entries, _ := parseTree([]byte(out), 20)
		for name := range entries {
			if strings.Contains(name, "/") || strings.EqualFold(name, ".git") || name == ".." {
				t.Fatalf("a tree has %q", name)
			}
		}
		listed, _ := parseRefs(out, 40)
		for name, value := range listed.refs {
			if strings.ContainsAny(name+strings.TrimPrefix(value, symbolic), " \n\x00") || strings.Contains(name, "..") {
				t.Fatalf("a ref is %q, %q", name, value)
			}
		}
		for _, s := range parseConfig(out).allowed() {
			if lines := strings.Count(config{s}.String(), "\n"); lines != 2 {
				t.Fatalf("%q takes %d lines", s, lines)
			}
		}
	})
}
