package cli

import (
	"os"

	"github.com/spf13/cobra"

	"behest/internal/auth/people"
	"behest/internal/door/api/wire"
	"behest/internal/server/home"
)

func (a *app) person() *cobra.Command {
	enrolled := func(p wire.PersonWithToken) {
		if linef(a.out, "%s has the role %s.", p.Name, p.Role); p.Token != "" {
			linef(a.out, "This token is shown only now. They act with:")
			linef(a.out, "  export BEHEST_TOKEN=%s", p.Token)
		}
	}
	var change wire.PersonChange
	add := command("add NAME", "Add a person, and print their token", func(args []string) error {
		if change.Role == "" {
			return usage("give --role: owner, or one that behest.yaml defines")
		}
		return do(a, "POST /people", people.Person{Name: args[0], Role: change.Role}, enrolled)
	})
	set := command("set NAME", "Change a person's role, or replace their token", func(args []string) error {
		status, err := ask[wire.Status](a, "GET /status", nil)
		if err != nil {
			return err
		}
		changed, err := ask[wire.PersonWithToken](a, at("PATCH /people/%s", args[0]), change)
		if err != nil {
			return err
		}
		if a.present(changed, func() { enrolled(changed) }); changed.Token != "" && changed.Name == status.Person.Name && os.Getenv("BEHEST_TOKEN") == "" {
			return a.home.Write(home.Token, changed.Token)
		}
		return nil
	})
	for _, c := range []*cobra.Command{add, set} {
		c.Flags().StringVar(&change.Role, "role", "", "owner, or a `ROLE` that behest.yaml defines")
	}
	set.Flags().BoolVar(&change.NewToken, "new-token", false, "end their token, and print a new one")
	list := command("list", "List people with their roles", func([]string) error {
		return do(a, "GET /people", nil, func(everyone []people.Person) {
			rows := [][]string{{"NAME", "ROLE"}}
			for _, p := range everyone {
				rows = append(rows, []string{p.Name, p.Role, map[bool]string{true: "disabled"}[p.Disabled]})
			}
			table(a.out, rows)
		})
	})
	disable := command("disable NAME", "End a person's token, keys and schedules, and suspend their grants", func(args []string) error {
		return do(a, at("POST /people/%s/disable", args[0]), nil, func(p people.Person) { linef(a.out, "%s is disabled, and their grants are suspended.", p.Name) })
	})
	enable := command("enable NAME", "Let a disabled person act again", func(args []string) error {
		return do(a, at("POST /people/%s/enable", args[0]), nil, func(p people.Person) {
			linef(a.out, "%s is enabled. Each of their grants still needs `behest renew`.", p.Name)
		})
	})
	return family("person", "Say who may issue tasks and answer requests", add, set, disable, enable, list)
}
