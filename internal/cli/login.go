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
)

func (a *app) login() *cobra.Command {
	var port uint16
	var rotation, localhost bool
	c := command("login CONNECTOR", "Log in to an MCP server or an API that uses OAuth", func(args []string) error {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return fmt.Errorf("%w; choose another --port", err)
		}
		defer listener.Close()
		redirect := "http://" + listener.Addr().String() + "/callback"
		if localhost {
			redirect = strings.Replace(redirect, "127.0.0.1", "localhost", 1)
		}
		page, err := a.api.BeginLogin(args[0], redirect)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.errs, "Open this page to log in:\n\n  %s\n\n", page.URL)
		fmt.Fprintf(a.errs, "A browser on another machine ends at %s, which it cannot load.\nPaste that whole address here.\n", redirect)
		address, err := a.awaitBrowser(listener, stateIn(page.URL))
		if err != nil {
			return err
		}
		login, err := a.api.FinishLogin(args[0], wire.LoginRedirect{BrowserAddress: wire.BrowserAddress{URL: address}, Rotation: rotation})
		if err != nil {
			return err
		}
		a.present(login, func() { a.printLogin(login) })
		return nil
	})
	c.Flags().Uint16Var(&port, "port", 0, "take the redirect on this `PORT`, for a provider that wants a fixed one")
	c.Flags().BoolVar(&localhost, "localhost", false, "name localhost in the redirect, for a provider that refuses 127.0.0.1")
	c.Flags().BoolVar(&rotation, "rotation", false, "this is the same account as before, so suspend no permit")
	return c
}

func (a *app) printLogin(login wire.Login) {
	linef(a.out, "Logged in to %s.", login.Name)
	if !login.Ends.IsZero() {
		linef(a.out, "The provider gave no refresh token, so this login ends at %s. For one that lasts, see docs/oauth.md.",
			login.Ends.Local().Format("2006-01-02 15:04 MST"))
	}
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
	const foreign = "That address does not belong to this login."
	arrived := make(chan string, 1)
	accept := func(address string) bool {
		if stateIn(address) != state {
			return false
		}
		select {
		case arrived <- address:
		default:
		}
		return true
	}
	callback := func(w http.ResponseWriter, r *http.Request) {
		if !accept(r.URL.String()) {
			http.Error(w, foreign, http.StatusNotFound)
			return
		}
		fmt.Fprintln(w, "You can close this page. The terminal says how the login went.")
	}
	web := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(callback)}
	go func() { _ = web.Serve(listener) }()
	go func() {
		pasted := bufio.NewScanner(a.stdin)
		for pasted.Scan() {
			if accept(strings.TrimSpace(pasted.Text())) {
				return
			}
			linef(a.errs, foreign)
		}
	}()
	select {
	case address := <-arrived:
		return address, nil
	case <-time.After(wire.LoginTimeout):
		return "", errors.New("nobody logged in; run the command again")
	}
}

func (a *app) logout() *cobra.Command {
	return command("logout CONNECTOR", "End a login, suspend the permits on its connector, and revoke its tokens", func(args []string) error {
		logout, err := a.api.EndLogin(args[0])
		if err != nil {
			return err
		}
		a.present(logout, func() { a.printLogout(logout) })
		if logout.Provider == "failed" {
			return exitFailed
		}
		return nil
	})
}

func (a *app) printLogout(logout wire.Logout) {
	linef(a.out, "Logged out of %s. The permits on it are suspended.", logout.Name)
	if logout.Provider == "stopped" {
		linef(a.out, "The provider revoked its tokens.")
	} else {
		linef(a.out, "Its tokens may still be valid, so end them at the provider: %s", logout.Detail)
	}
	if logout.LoansRevoked+logout.LoansLeft > 0 {
		linef(a.out, "Tokens of single grants: %d revoked, %d not.", logout.LoansRevoked, logout.LoansLeft)
	}
}
