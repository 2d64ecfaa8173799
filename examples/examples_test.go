package examples_test

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"behest/examples"
)

var update = flag.Bool("update", false, "write trip-oauth.txtar afresh")

// onDisk gives an example's files in the checkout, without what a run or a desktop leaves there.
func onDisk(t *testing.T, name string) (files []txtar.File) {
	err := fs.WalkDir(os.DirFS(name), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() != ".gitignore" && (strings.HasPrefix(path, "outbox/") || entry.Name()[0] == '.') {
			return err
		}
		data, err := os.ReadFile(name + "/" + path)
		files = append(files, txtar.File{Name: path, Data: data})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheBinaryCarriesEveryFileOfEveryExample(t *testing.T) {
	if *update {
		oauth := slices.DeleteFunc(onDisk(t, "trip"), func(f txtar.File) bool { return !strings.HasPrefix(f.Name, "oauth/") })
		archive := &txtar.Archive{Comment: []byte("A copy of trip/oauth, written by `make examples`. Do not edit it.\n"), Files: oauth}
		if err := os.WriteFile("trip-oauth.txtar", txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	entries, _ := os.ReadDir(".")
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }) {
		i := slices.IndexFunc(examples.All, func(e examples.Example) bool { return e.Name == entry.Name() })
		if i < 0 {
			t.Fatalf("add %s to examples.go", entry.Name())
		}
		carried, err := examples.All[i].Files()
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range onDisk(t, entry.Name()) {
			if data, has := carried[file.Name]; !has || !bytes.Equal(data, file.Data) {
				t.Errorf("the binary's %s/%s is missing or old; mend examples.go, or run `make examples`", entry.Name(), file.Name)
			}
			delete(carried, file.Name)
		}
		delete(carried, "go.mod")
		for name := range carried {
			t.Errorf("the binary carries %s/%s, which is no part of the example", entry.Name(), name)
		}
	}
}
