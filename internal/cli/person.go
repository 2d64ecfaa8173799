package cli

import (
	"os"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/server/home"
)

const roleUsage = "owner, or a `ROLE` that behest.yaml defines"

func (a *app) person() *cobra.Command {
	return family("person", "Say who may issue tasks and answer requests",
		a.addPerson(), a.setPerson(), a.disablePerson(), a.enablePerson(), a.listPeople())
}

func (a *app) addPerson() *cobra.Command {
	var role string
	c := command("add NAME", "Add a person, and print their token", func(args []string) error {
		if role == "" {
			return usage("give --role: owner, or one that behest.yaml defines")
		}
		added, err := a.api.AddPerson(wire.Person{Name: args[0], Role: role})
		if err != nil {
			return err
		}
		a.present(added, func() { a.printPerson(added) })
		return nil
	})
	c.Flags().StringVar(&role, "role", "", roleUsage)
	return c
}

func (a *app) setPerson() *cobra.Command {
	var change wire.PersonChange
	c := command("set NAME", "Change a person's role, or replace their token", func(args []string) error {
		// This comes first, since the change may end the token that asks.
		status, err := a.api.Status()
		if err != nil {
			return err
		}
		changed, err := a.api.ChangePerson(args[0], change)
		if err != nil {
			return err
		}
		a.present(changed, func() { a.printPerson(changed) })
		replacesHomeToken := changed.Token != "" && changed.Name == status.Person.Name && os.Getenv("BEHEST_TOKEN") == ""
		if replacesHomeToken {
			return a.home.Write(home.Token, changed.Token)
		}
		return nil
	})
	c.Flags().StringVar(&change.Role, "role", "", roleUsage)
	c.Flags().BoolVar(&change.NewToken, "new-token", false, "end their token, and print a new one")
	return c
}

func (a *app) printPerson(p wire.PersonWithToken) {
	linef(a.out, "%s has the role %s.", p.Name, p.Role)
	if p.Token != "" {
		linef(a.out, "This token is shown only now. They act with:")
		linef(a.out, "  export BEHEST_TOKEN=%s", p.Token)
	}
}

func (a *app) disablePerson() *cobra.Command {
	return command("disable NAME", "End a person's token, keys and schedules, and suspend their grants", func(args []string) error {
		p, err := a.api.DisablePerson(args[0])
		if err != nil {
			return err
		}
		a.presentf(p, "%s is disabled, and their grants are suspended.", p.Name)
		return nil
	})
}

func (a *app) enablePerson() *cobra.Command {
	return command("enable NAME", "Let a disabled person act again", func(args []string) error {
		p, err := a.api.EnablePerson(args[0])
		if err != nil {
			return err
		}
		a.presentf(p, "%s is enabled. Each of their grants still needs `behest renew`.", p.Name)
		return nil
	})
}

func (a *app) listPeople() *cobra.Command {
	return command("list", "List people with their roles", func([]string) error {
		everyone, err := a.api.People()
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "ROLE"}}
		for _, p := range everyone {
			state := ""
			if p.Disabled {
				state = "disabled"
			}
			rows = append(rows, []string{p.Name, p.Role, state})
		}
		a.present(everyone, func() { table(a.out, rows) })
		return nil
	})
}
