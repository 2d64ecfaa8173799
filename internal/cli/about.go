package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/schemas"
)

func (a *app) version() *cobra.Command {
	return command("version", "Print this program's version", func([]string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		a.present(map[string]string{"version": wire.Version(), "go": runtime.Version(), "platform": platform}, func() {
			linef(a.out, "behest %s, built with %s for %s", wire.Version(), runtime.Version(), platform)
		})
		return nil
	})
}

func (a *app) schema() *cobra.Command {
	var members []*cobra.Command
	for _, name := range schemas.Names {
		members = append(members, command(name, "Print "+name+".schema.json", func([]string) error {
			text, err := schemas.JSON(name)
			if err == nil {
				_, err = a.out.Write(text)
			}
			return err
		}))
	}
	return family("schema", "Print the JSON Schema of a task file or of behest.yaml, for an editor", members...)
}
