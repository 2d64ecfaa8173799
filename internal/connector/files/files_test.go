package files_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"behest/internal/connector/files"
)

func TestTools(t *testing.T) {
	listing, err := files.New().Tools(t.Context())
	must(t, err)
	var got []string
	for _, tool := range listing.Tools {
		got = append(got, fmt.Sprintf("%s %s %v", tool.Name, tool.Effect, tool.Paths))
	}
	want := []string{"read read [path]", "list read [path]", "write irreversible [path]", "move reversible [from to]", "delete irreversible [path]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRead(t *testing.T) {
	full := strings.Repeat("x", 4<<20)
	for _, test := range []struct{ content, args, want string }{
		{"", ``, `{"text":""}`},
		{"\ufeffé\r\nb\r", ``, `{"text":"é\r\nb\r"}`},
		{"\xff\xfe\xe9\x00\n\x00", `,"format":"text"`, `{"text":"é\n"}`},
		{full, ``, `{"text":"` + full + `"}`},
		{"\ufeff{\"total\": 0.10000000000000000001}", `,"format":"json"`, `{"value":{"total":0.10000000000000000001}}`},
		{"\ufeffNo;Total\r\n007;1,50\r\n", `,"format":"csv"`, `{"rows":[{"no":"007","total":"1,50"}]}`},
		{"No;Total\n007;1,50\n", `,"format":"csv","columns":{"total":"number"}`, `{"rows":[{"no":"007","total":1.50}]}`},
	} {
		newDisk(t, tree{"f": test.content}).gives("read", `{"path":"@/f"`+test.args+`}`, test.want)
	}
	for _, test := range []struct{ content, args, want string }{
		{full + "x", ``, "@/f is larger than 4 MiB"},
		{"a\r\nb\rM\xfcller", `,"encoding":"utf-8"`, "@/f: line 3 is not UTF-8 text; give its encoding"},
		{"\ufeff\xfc", ``, "line 1 is not UTF-8"},
		{"{\n\"a\": 1,\n\"a\": 2}", `,"format":"json"`, "line 3: duplicate"},
		{"{}\n{}", `,"format":"json"`, "line 2: "},
		{"1e9999", `,"format":"json"`, "at most 1000 digits"},
		{"a,b\n1\n", `,"format":"csv"`, "@/f: line 2: "},
		{"a\n1\n", `,"columns":{"a":"number"}`, "add format: csv"},
	} {
		newDisk(t, tree{"f": test.content}).refuses("read", `{"path":"@/f"`+test.args+`}`, test.want)
	}
}

func TestAListingsGlobIsBounded(t *testing.T) {
	d := newDisk(t, tree{"a": ""})
	listing := func(glob string) string { return fmt.Sprintf(`{"path":"@","glob":%q}`, glob) }
	choices := func(count int) string { return "{" + strings.Repeat(",", count-1) + "}" }
	d.gives("list", listing(strings.Repeat("b", 256)), `{"entries":[]}`)
	d.refuses("list", listing(strings.Repeat("b", 257)), "want 256")
	d.gives("list", listing(choices(100)+choices(100)), `{"entries":[]}`)
	d.refuses("list", listing(choices(100)+choices(101)), "limit of 10000")
	// Each name is charged some 260 million steps.
	costly := listing("b*" + choices(100) + choices(100))
	long := strings.Repeat("a", 249)
	names := tree{long + "1": "", long + "2": "", long + "3": ""}
	newDisk(t, names).gives("list", costly, `{"entries":[]}`)
	names[long+"4"] = ""
	newDisk(t, names).refuses("list", costly, "work limit of 1000 million steps")
}

func TestList(t *testing.T) {
	d := newDisk(t, tree{"b.csv": "12", "A.CSV": "", "home/key.csv": "k", "link": "-> b.csv", ".behest-tmp-1.csv": ""})
	const csvs = `{"name":"A.CSV","path":"@/A.CSV","size":0,"type":"file"},{"name":"b.csv","path":"@/b.csv","size":2,"type":"file"}`
	d.gives("list", `{"path":"@"}`, `{"entries":[`+csvs+
		`,{"name":"home","path":"@/home","size":0,"type":"folder"},{"name":"link","path":"@/link","size":0,"type":"link"}]}`)
	d.gives("list", `{"path":"@","glob":"*.{Csv,json}"}`, `{"entries":[`+csvs+`]}`)
	d.gives("list", `{"path":"@","glob":"*.pdf"}`, `{"entries":[]}`)
	d.refuses("list", `{"path":"@","glob":"["}`, "is not a pattern")
	d.refuses("list", `{"path":"@","glob":"**/*.csv"}`, "is not a pattern")
	d.refuses("list", `{"path":"@/b.csv"}`, "@/b.csv is not a folder")
}

func TestListIsNeverCut(t *testing.T) {
	d := newDisk(t, tree{"0": "", "1": ""})
	for i := 2; i <= 50_000; i++ {
		must(t, os.Link(d.path(strconv.Itoa(i%2)), d.path(strconv.Itoa(i))))
	}
	if _, err := d.do("list", `{"path":"@"}`); err == nil || !strings.Contains(err.Error(), "more than 50000") {
		t.Errorf("got %v, want a refusal", err)
	}
	d.gives("list", `{"path":"@","glob":"7"}`, `{"entries":[{"name":"7","path":"@/7","size":0,"type":"file"}]}`)
}

func TestChanges(t *testing.T) {
	for _, test := range []struct {
		op, args, want string
		after          tree
	}{
		{"write", `{"path":"@/f","text":"é\r\n"}`, `{"path":"@/f","size":4}`, tree{"f": "é\r\n"}},
		{"write", `{"path":"@/f","text":""}`, `{"path":"@/f","size":0}`, tree{"f": ""}},
		{"write", `{"path":"@/f","value":null}`, `{"path":"@/f","size":5}`, tree{"f": "null\n"}},
		{"write", `{"path":"@/f","value":{"<":1.10}}`, `{"path":"@/f","size":16}`, tree{"f": "{\n  \"<\": 1.10\n}\n"}},
		{"write", `{"path":"@/a/b/g","text":"x","overwrite":false}`, `{"path":"@/a/b/g","size":1}`, tree{"f": "old", "a": "/", "a/b": "/", "a/b/g": "x"}},
		{"move", `{"from":"@/f","to":"@/g"}`, `{"path":"@/g"}`, tree{"g": "old"}},
		{"move", `{"from":"@/f","to":"@/a/b/f"}`, `{"path":"@/a/b/f"}`, tree{"a": "/", "a/b": "/", "a/b/f": "old"}},
		{"delete", `{"path":"@/f"}`, `{"path":"@/f"}`, tree{}},
	} {
		d := newDisk(t, tree{"f": "old"})
		d.gives(test.op, test.args, test.want)
		d.holds(test.after)
	}
}

func TestWriteKeepsPermissions(t *testing.T) {
	d := newDisk(t, tree{"f": "old"})
	for _, perm := range []os.FileMode{0o600, 0o777} {
		must(t, os.Chmod(d.path("f"), perm))
		d.gives("write", `{"path":"@/f","text":"x"}`, `{"path":"@/f","size":1}`)
		info, err := os.Stat(d.path("f"))
		must(t, err)
		if info.Mode() != perm {
			t.Errorf("got %v, want %v", info.Mode(), perm)
		}
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	d := newDisk(t, tree{"ok": "1", "dir/f": "2"})
	for _, test := range []struct{ op, args, want string }{
		{"copy", `{}`, "there is no operation"},
		{"read", `{}`, "missing property 'path'"},
		{"read", `{"path":"@/ok","follow":true}`, "'follow' not allowed"},
		{"read", `{"path":"@/gone/f"}`, "@/gone: file does not exist; list"},
		{"delete", `{"path":"@/gone"}`, "@/gone: file does not exist"},
		{"write", `{"path":"@/new/f"}`, "exactly one of text and value"},
		{"write", `{"path":"@/new/f","text":"","value":null}`, "exactly one of text and value"},
		{"write", `{"path":"@/ok","text":"x","overwrite":false}`, "@/ok: file already exists"},
		{"write", `{"path":"@/new/er/` + strings.Repeat("n", 300) + `","text":"x"}`, "too long"},
		{"move", `{"from":"@/ok","to":"@/dir/f"}`, "file already exists"},
		{"move", `{"from":"@/ok","to":"@/ok"}`, "file already exists"},
		{"move", `{"from":"@/gone","to":"@/new/f"}`, "@/gone: file does not exist"},
	} {
		d.refuses(test.op, test.args, test.want)
	}
	for _, path := range []string{"", "ok", "@/dir/../ok", "@/dir/", `@/o\u0000k`} {
		d.refusesFile(path, "is not a clean, absolute path")
	}
	d.refusesFile("@/dir", "@/dir is a folder")
	d.refusesFile("@/ok/f", "@/ok is not a folder")
	d.refusesFile("@/.behest-tmp-x", "Behest's own")
}
