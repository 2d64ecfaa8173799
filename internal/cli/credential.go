package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"behest/internal/door/api/wire"
)

// maxSecretInput is past what the vault takes, so that the server is the one to refuse.
const maxSecretInput = 1 << 20

func (a *app) credential() *cobra.Command {
	return family("credential", "Keep the secrets that connectors use", a.setCredential(), a.listCredentials(), a.removeCredential())
}

func (a *app) setCredential() *cobra.Command {
	var rotation bool
	c := command("set NAME", "Store a secret from standard input, for credential://NAME in behest.yaml", func(args []string) error {
		secret, err := a.readSecret()
		if err != nil {
			return err
		}
		stored, err := a.api.SetCredential(args[0], wire.Secret{Secret: secret, Rotation: rotation})
		if err != nil {
			return err
		}
		a.presentf(stored, "Stored. Refer to it in behest.yaml as credential://%s", args[0])
		return nil
	})
	explain(c, "Replacing a secret suspends the permits on each connector that uses it, unless --rotation is given.")
	c.Flags().BoolVar(&rotation, "rotation", false, "this is a routine replacement for the same account, so suspend nothing")
	return c
}

func (a *app) listCredentials() *cobra.Command {
	return command("list", "Name the credentials", func([]string) error {
		all, err := a.api.Credentials()
		if err != nil {
			return err
		}
		a.present(all, func() {
			for _, credential := range all {
				linef(a.out, "%s", credential.Name)
			}
		})
		return nil
	})
}

func (a *app) removeCredential() *cobra.Command {
	return command("remove NAME", "Delete a credential", func(args []string) error {
		removed, err := a.api.RemoveCredential(args[0])
		if err != nil {
			return err
		}
		a.presentf(removed, "Removed %s.", args[0])
		return nil
	})
}

// readSecret drops what an editor or `echo` puts around a secret.
func (a *app) readSecret() (string, error) {
	text, err := a.readUnshown("Secret")
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if !utf8.ValidString(secret) {
		return "", usage("a secret must be UTF-8 text")
	}
	return secret, nil
}

// readUnshown reads all of standard input or, at a terminal, one line with no echo.
func (a *app) readUnshown(label string) ([]byte, error) {
	if !isTerminal(a.stdin) {
		return io.ReadAll(io.LimitReader(a.stdin, maxSecretInput))
	}
	fmt.Fprint(a.errs, label+" (not shown): ")
	text, err := term.ReadPassword(int(a.stdin.Fd()))
	fmt.Fprintln(a.errs)
	return text, err
}
