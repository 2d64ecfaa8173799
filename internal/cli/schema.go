package cli

import (
	"github.com/spf13/cobra"

	"behest/schemas"
)

func (a *app) schema() *cobra.Command {
	var members []*cobra.Command
	for _, name := range schemas.Names {
		members = append(members, command(name, "Print "+name+".schema.json", func([]string) error {
			text, err := schemas.JSON(name)
			if err != nil {
				return err
			}
			_, err = a.out.Write(text)
			return err
		}))
	}
	return family("schema", "Print the JSON Schema of a task file or of behest.yaml, for an editor", members...)
}
