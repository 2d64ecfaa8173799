package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"behest/examples"
)

// initExample writes an example into a new folder of its name. It leaves the home alone.
func (a *app) initExample(name string) error {
	i := slices.IndexFunc(examples.All, func(e examples.Example) bool { return e.Name == name })
	if i < 0 {
		choices := ""
		for _, e := range examples.All {
			choices += fmt.Sprintf("\n  %-13s needs %s", e.Name, e.Needs)
		}
		return usage("there is no example %q; these are the ones:%s", name, choices)
	}
	example := examples.All[i]
	folder, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	files, err := example.Files()
	if err != nil {
		return err
	}
	// A folder named invoices may well hold real ones, so nothing is added to one that exists.
	if err := os.Mkdir(folder, 0o777); errors.Is(err, os.ErrExist) {
		return usage("%s exists, and was left as it is; move it, or run this in another folder", folder)
	} else if err != nil {
		return err
	}
	var created []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(folder, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, files[file], 0o666)); err != nil {
			return errors.Join(err, os.RemoveAll(folder))
		}
		created = append(created, path)
	}
	a.present(map[string]any{"example": name, "folder": folder, "created": created, "needs": example.Needs}, func() {
		linef(a.out, "Made %s, with %s. Beside Behest it needs %s.", folder, plural(len(created), "file"), example.Needs)
		fmt.Fprintf(a.out, "\nNext:\n  cd %s\n  %s\n", name, example.Next)
	})
	return nil
}
