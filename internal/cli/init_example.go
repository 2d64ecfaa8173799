package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/examples"
)

// initExample writes an example into a new folder of its name. It leaves the home alone.
func (a *app) initExample(name string) error {
	example, err := findExample(name)
	if err != nil {
		return err
	}
	folder, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	files, err := example.Files()
	if err != nil {
		return err
	}
	// A folder named invoices may well hold real ones, so nothing is added to one that exists.
	err = os.Mkdir(folder, 0o777)
	if errors.Is(err, os.ErrExist) {
		return usage("%s exists, and was left as it is; move it, or run this in another folder", folder)
	}
	if err != nil {
		return err
	}
	created, err := writeFiles(folder, files)
	if err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	a.present(map[string]any{"example": name, "folder": folder, "created": created, "needs": example.Needs}, func() {
		linef(a.out, "Made %s, with %s. Beside Behest it needs %s.", folder, plural(len(created), "file"), example.Needs)
		fmt.Fprintf(a.out, "\nNext:\n  cd %s\n  %s\n", name, example.Next)
	})
	return nil
}

func findExample(name string) (examples.Example, error) {
	var choices strings.Builder
	for _, example := range examples.All {
		if example.Name == name {
			return example, nil
		}
		fmt.Fprintf(&choices, "\n  %-13s needs %s", example.Name, example.Needs)
	}
	return examples.Example{}, usage("there is no example %q; these are the ones:%s", name, choices.String())
}

// writeFiles gives the paths that it wrote, in order.
func writeFiles(folder string, files map[string][]byte) ([]string, error) {
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, files[name], 0o666); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
