package permit_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/load/loadtest"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
)

// read gives the permits of a list that is written for holder, and the reader of its file.
func read(holder permit.Holder, names permit.Names, text string) ([]*grant.Permit, *syntax.Reader) {
	file := syntax.NewReader(syntax.Options{Path: "/tasks/task.yaml"})
	r := permit.NewReader(file, permit.Options{
		Holder:  holder,
		Home:    loadtest.Config,
		Catalog: loadtest.Catalog,
		Now:     time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Names:   names,
	})
	return r.Permits(file.Parse([]byte(text))), file
}

func TestWhatEachHolderMayWrite(t *testing.T) {
	everyone := []permit.Holder{permit.Run, permit.Act, permit.Operator}
	for text, allowed := range map[string][]permit.Holder{
		"[{op: files.read}]":                  everyone,
		"[{op: files.raed}]":                  nil,
		"[{op: files.read, expires: 1d}]":     {permit.Run},
		"[{op: files.read, ends_on: paid}]":   {permit.Run},
		"[{op: down.read}]":                   {permit.Operator},
		"[{op: erp.broken}]":                  {permit.Operator},
		"[{op: files.read, via: [stranger]}]": {permit.Operator},
	} {
		for _, holder := range everyone {
			_, file := read(holder, permit.Names{}, text)
			if file.Failed() == slices.Contains(allowed, holder) {
				t.Errorf("%s, for holder %d: %v", text, holder, file.Err())
			}
		}
	}
}

func TestOnlyTheOperatorsGlobsCoverOperationsThatAppearLater(t *testing.T) {
	for holder, want := range map[permit.Holder][]string{
		permit.Run:      {"files.read", "files.write"},
		permit.Act:      {"files.read", "files.write"},
		permit.Operator: nil,
	} {
		permits, _ := read(holder, permit.Names{}, `[{op: "files.*"}]`)
		if !slices.Equal(permits[0].Ops, want) {
			t.Errorf("for holder %d it is pinned to %v, want %v", holder, permits[0].Ops, want)
		}
	}
}

func TestAPermitStartsOnAStepOrASignal(t *testing.T) {
	workflow := permit.Names{Steps: []string{"pay"}, Signals: []string{"go"}}
	for _, c := range []struct {
		names         permit.Names
		written, want string
	}{
		{workflow, "pay", "pay"},
		{workflow, "go", grant.Signal("go")},
		{workflow, "{signal: pay}", grant.Signal("pay")},
		{permit.Names{}, "pay", grant.Signal("pay")},
	} {
		permits, file := read(permit.Run, c.names, "[{op: files.read, starts_on: "+c.written+"}]")
		if file.Failed() || permits[0].StartsOn != c.want {
			t.Errorf("%s is read as %s, want %s: %v", c.written, permits[0].StartsOn, c.want, file.Err())
		}
	}
	_, file := read(permit.Run, workflow, "[{op: files.read, starts_on: pya}]")
	loadtest.Told(t, loadtest.Mistake{Line: 1, Cause: `cannot be "pya"`, Next: "{signal: NAME}"}, file.Err())
}

func TestAGlobOnAPathStartsAtTheFilesFolder(t *testing.T) {
	for written, want := range map[string]string{
		"./*.pdf":         "/tasks/*.pdf",
		"inbox/*.pdf":     "/tasks/inbox/*.pdf",
		"../shared/*.pdf": "/shared/*.pdf",
		"**/*.pdf":        "**/*.pdf",
		"/srv/*.pdf":      "/srv/*.pdf",
	} {
		permits, file := read(permit.Run, permit.Names{}, fmt.Sprintf("[{op: files.read, args: {path: {glob: %q}}}]", written))
		if got := *permits[0].Args.Find("path").Glob; file.Failed() || got != want {
			t.Errorf("%s is read as %s, want %s: %v", written, got, want, file.Err())
		}
	}
}
