package cli

import (
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
)

func (a *app) console() *cobra.Command {
	var open, logout bool
	c := command("console [ID]", "Print a one-time link that logs you in to the web console", func(args []string) error {
		if !logout {
			return a.linkToConsole(args[0], open)
		}
		if open || args[0] != "" {
			return usage("--logout goes alone")
		}
		person, err := a.api.EndConsoleSessions()
		if err != nil {
			return err
		}
		a.presentf(person, "Ended every console session and link of %s.", person.Name)
		return nil
	})
	explain(c, "With the ID of a run, a request or an effect, the link leads to its page.")
	c.Flags().BoolVar(&open, "open", false, "also open the link in your browser")
	c.Flags().BoolVar(&logout, "logout", false, "end all of your sessions and unused links instead")
	return c
}

func (a *app) linkToConsole(id string, open bool) error {
	link, err := a.api.ConsoleLink(wire.LinkDestination{ID: id})
	if err != nil {
		return err
	}
	a.present(link, func() {
		linef(a.errs, "This link logs one browser in as %s. It works once, within %.0f minutes.", link.Person, wire.ConsoleLinkLife.Minutes())
		linef(a.out, "%s", link.URL)
	})
	if open {
		return browse(link.URL)
	}
	return nil
}

func browse(address string) error {
	opener := exec.Command("xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", address)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	if err := opener.Start(); err != nil {
		return fmt.Errorf("no browser could be started (%w); open the link yourself", err)
	}
	return nil
}
