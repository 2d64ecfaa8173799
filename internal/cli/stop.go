package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/server/home"
)

func (a *app) unpause() *cobra.Command {
	return command("unpause", "Let a paused server, or a restored home, work", func([]string) error {
		status, err := a.api.Unpause()
		if err != nil {
			return err
		}
		a.presentf(status, "Work goes on.")
		return nil
	})
}

func (a *app) stop() *cobra.Command {
	return command("stop", "Stop the server; its runs go on at the next start", func([]string) error {
		if !remote() && !a.home.Taken() {
			if err := forgetKilled(a.home); err != nil {
				return err
			}
			a.presentf(map[string]bool{"stopped": false}, "No server is running.")
			return nil
		}
		status, err := a.api.Stop()
		if err != nil {
			return err
		}
		if !remote() {
			if err := awaitStop(a.home, status.PID, a.say); err != nil {
				return err
			}
		}
		a.presentf(map[string]bool{"stopped": true}, "Stopped.")
		return nil
	})
}

// forgetKilled keeps a `behest run` from starting a server in place of one that was killed.
func forgetKilled(h home.Home) error {
	if h.Address().PID == 0 {
		return nil
	}
	return h.ForgetKilled()
}

// awaitStop waits until a home is free, or has another server than the one of this process id.
func awaitStop(h home.Home, pid int, say func(string)) error {
	stopping := newPoll(say, "finish its calls and stop")
	for h.Taken() {
		if current := h.Address().PID; current != 0 && current != pid {
			return nil
		}
		if !stopping.again() {
			return fmt.Errorf("the server was told to stop, and has yet to\n%s", stuckAdvice(h, pid))
		}
	}
	return nil
}
