package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/secret/oauth"
)

func (a *app) login() *cobra.Command {
	var port uint16
	var rotation, byName bool
	c := command("login CONNECTOR", "Log in to an MCP server or an API that uses OAuth", func(args []string) error {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return fmt.Errorf("%w; choose another --port", err)
		}
		defer listener.Close()
		redirect := "http://" + listener.Addr().String() + "/callback"
		if byName {
			redirect = strings.Replace(redirect, "127.0.0.1", "localhost", 1)
		}
		page, err := ask[wire.BrowserAddress](a, at("POST /connectors/%s/login", args[0]), wire.BrowserAddress{URL: redirect})
		if err != nil {
			return err
		}
		fmt.Fprintf(a.errs, "Open this page to log in:\n\n  %s\n\nA browser on another machine ends at %s, which it cannot load.\nPaste that whole address here.\n", page.URL, redirect)
		address, err := a.awaitBrowser(listener, stateIn(page.URL))
		if err != nil {
			return err
		}
		return do(a, at("PUT /connectors/%s/login", args[0]), wire.LoginRedirect{BrowserAddress: wire.BrowserAddress{URL: address}, Rotation: rotation}, func(made wire.Login) {
			linef(a.out, "Logged in to %s.", made.Name)
			if !made.Ends.IsZero() {
				linef(a.out, "The provider gave no refresh token, so this login ends at %s. For one that lasts, see docs/oauth.md.", made.Ends.Local().Format("2006-01-02 15:04 MST"))
			}
		})
	})
	c.Flags().Uint16Var(&port, "port", 0, "take the redirect on this `PORT`, for a provider that wants a fixed one")
	c.Flags().BoolVar(&byName, "localhost", false, "name localhost in the redirect, for a provider that refuses 127.0.0.1")
	c.Flags().BoolVar(&rotation, "rotation", false, "this is the same account as before, so suspend no permit")
	return c
}

func (a *app) logout() *cobra.Command {
	return command("logout CONNECTOR", "End a login, suspend the permits on its connector, and revoke its tokens", func(args []string) error {
		out, err := ask[wire.Logout](a, at("DELETE /connectors/%s/login", args[0]), nil)
		if err != nil {
			return err
		}
		a.present(out, func() {
			linef(a.out, "Logged out of %s. The permits on it are suspended.", out.Name)
			if out.Provider != "stopped" {
				linef(a.out, "Its tokens may still be valid, so end them at the provider: %s", out.Detail)
			} else {
				linef(a.out, "The provider revoked its tokens.")
			}
			if out.LoansRevoked+out.LoansLeft > 0 {
				linef(a.out, "Tokens of single grants: %d revoked, %d not.", out.LoansRevoked, out.LoansLeft)
			}
		})
		if out.Provider == "failed" {
			return exitFailed
		}
		return nil
	})
}

func stateIn(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Query().Get("state")
}

// awaitBrowser gives the first address with this login's state, whether it is visited or pasted.
func (a *app) awaitBrowser(listener net.Listener, state string) (string, error) {
	arrived := make(chan string, 1)
	take := func(address string) (said string) {
		if stateIn(address) != state {
			return "That address does not belong to this login."
		}
		select {
		case arrived <- address:
		default:
		}
		return ""
	}
	web := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if said := take(r.URL.String()); said != "" {
			http.Error(w, said, http.StatusNotFound)
		} else {
			fmt.Fprintln(w, "You can close this page. The terminal says how the login went.")
		}
	})}
	go func() { _ = web.Serve(listener) }()
	go func() {
		for lines := bufio.NewScanner(a.stdin); lines.Scan(); {
			said := take(strings.TrimSpace(lines.Text()))
			if said == "" {
				return
			}
			linef(a.errs, "%s", said)
		}
	}()
	select {
	case address := <-arrived:
		return address, nil
	case <-time.After(oauth.Patience):
		return "", errors.New("nobody logged in; run the command again")
	}
}
