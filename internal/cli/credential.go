package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"behest/internal/door/api/wire"
)

func (a *app) credential() *cobra.Command {
	var rotation bool
	set := command("set NAME", "Store a secret from standard input, for credential://NAME in behest.yaml", func(args []string) error {
		secret, err := a.readSecret()
		if err != nil {
			return err
		}
		return do(a, at("PUT /credentials/%s", args[0]), wire.Secret{Secret: secret, Rotation: rotation}, func(wire.Named) {
			linef(a.out, "Stored. Refer to it in behest.yaml as credential://%s", args[0])
		})
	})
	set.Long = set.Short + ".\n\nReplacing a secret suspends the permits on each connector that uses it, unless --rotation is given."
	set.Flags().BoolVar(&rotation, "rotation", false, "this is a routine replacement for the same account, so suspend nothing")
	list := command("list", "Name the credentials", func([]string) error {
		return do(a, "GET /credentials", nil, func(all []wire.Named) {
			for _, credential := range all {
				linef(a.out, "%s", credential.Name)
			}
		})
	})
	remove := command("remove NAME", "Delete a credential", func(args []string) error {
		return do(a, at("DELETE /credentials/%s", args[0]), nil, func(wire.Named) { linef(a.out, "Removed %s.", args[0]) })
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
