package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"behest/internal/api"
	"behest/internal/audit/report"
	"behest/internal/home"
	"behest/internal/people"
)

func (a *app) ops() *cobra.Command {
	var accept bool
	c := command("ops [MATCH]", "List the operations of all connectors or of one, or show one operation", func(args []string) error {
		if accept && args[0] == "" {
			return usage("--accept needs a connector or an operation")
		} else if accept {
			return do(a, "POST /operations/accept", api.Named{Name: args[0]}, func(ops []string) { linef(a.out, "Accepted %s.", strings.Join(ops, ", ")) })
		}
		return do(a, at("GET /operations?match=%s", args[0]), nil, func(ops []report.Operation) {
			rows := [][]string{{"OPERATION", "EFFECT", "DESCRIPTION"}}
			for _, op := range ops {
				about, _, _ := strings.Cut(strings.TrimSpace(op.Description), "\n")
				if about, _, _ = strings.Cut(about, ". "); op.Changed {
					about = "CHANGED, so each call asks until `behest ops --accept " + op.Op + "`"
				}
				rows = append(rows, []string{op.Op, join(", ", append([]string{string(op.Effect)}, op.Units...)...), cmp.Or(op.Problem, fmt.Sprintf("%.100s", about))})
			}
			if table(a.out, rows); ops[0].Op == args[0] && ops[0].Problem == "" {
				fmt.Fprintf(a.out, "\n  | %s\n\nArguments: %s\n", strings.ReplaceAll(ops[0].Description, "\n", "\n  | "), indented(ops[0].Input))
			}
		})
	})
	c.Flags().BoolVar(&accept, "accept", false, "accept the present definitions of those that have changed")
	return c
}

func (a *app) credential() *cobra.Command {
	var rotation bool
	set := command("set NAME", "Store a secret from standard input, for credential://NAME in behest.yaml", func(args []string) error {
		secret, err := a.readSecret()
		if err != nil {
			return err
		}
		return do(a, at("PUT /credentials/%s", args[0]), api.Secret{Secret: secret, Rotation: rotation}, func(api.Named) {
			linef(a.out, "Stored. Refer to it in behest.yaml as credential://%s", args[0])
		})
	})
	set.Long = set.Short + ".\n\nReplacing a secret suspends the permits on each connector that uses it, unless --rotation is given."
	set.Flags().BoolVar(&rotation, "rotation", false, "this is a routine replacement for the same account, so suspend nothing")
	list := command("list", "Name the credentials", func([]string) error {
		return do(a, "GET /credentials", nil, func(all []api.Named) {
			for _, credential := range all {
				linef(a.out, "%s", credential.Name)
			}
		})
	})
	remove := command("remove NAME", "Delete a credential", func(args []string) error {
		return do(a, at("DELETE /credentials/%s", args[0]), nil, func(api.Named) { linef(a.out, "Removed %s.", args[0]) })
	})
	return family("credential", "Keep the secrets that connectors use", set, list, remove)
}

// readSecret drops what an editor or `echo` puts around a secret.
func (a *app) readSecret() (string, error) {
	var text []byte
	var err error
	if fd := int(a.stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprint(a.errs, "Secret (not shown): ")
		text, err = term.ReadPassword(fd)
		fmt.Fprintln(a.errs)
	} else {
		text, err = io.ReadAll(io.LimitReader(a.stdin, 1<<20))
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if err == nil && strings.ToValidUTF8(secret, "") != secret {
		err = usage("a secret must be UTF-8 text")
	}
	return secret, err
}

func (a *app) person() *cobra.Command {
	enrolled := func(p api.Enrolled) {
		if linef(a.out, "%s has the role %s.", p.Name, p.Role); p.Token != "" {
			linef(a.out, "This token is shown only now. They act with:")
			linef(a.out, "  export BEHEST_TOKEN=%s", p.Token)
		}
	}
	var change api.Change
	add := command("add NAME", "Add a person, and print their token", func(args []string) error {
		if change.Role == "" {
			return usage("give --role: owner, or one that behest.yaml defines")
		}
		return do(a, "POST /people", people.Person{Name: args[0], Role: change.Role}, enrolled)
	})
	set := command("set NAME", "Change a person's role, or replace their token", func(args []string) error {
		status, err := ask[api.Status](a, "GET /status", nil)
		if err != nil {
			return err
		}
		changed, err := ask[api.Enrolled](a, at("PATCH /people/%s", args[0]), change)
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
