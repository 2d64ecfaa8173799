package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/watch/telemetry"
)

func (a *app) serve() *cobra.Command {
	var options server.Options
	var logFormat, logLevel string
	c := command("serve", "Run the server in the foreground", func([]string) error {
		// The command that started this server may be gone before it has printed.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		signalled, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer restore()
		logger, err := telemetry.Logger(os.Stderr, cmp.Or(logFormat, os.Getenv("BEHEST_LOG_FORMAT")), cmp.Or(logLevel, os.Getenv("BEHEST_LOG_LEVEL")))
		if err != nil {
			return err
		}
		slog.SetDefault(logger)
		options.Home = a.home
		s, err := server.Start(signalled, options)
		if err != nil {
			return err
		}
		go server.TuneHeap(signalled)
		slog.Info("serving", "url", s.URL, "version", wire.Version(), "paused", options.Paused)
		a.present(home.Address{URL: s.URL, PID: os.Getpid()}, func() {
			if linef(a.out, "Behest serves %s at %s", a.home, cmp.Or(s.SecureURL, s.URL)); s.AgentURL != "" {
				linef(a.out, "Agents reach it at %s", s.AgentURL)
			}
			if options.Paused {
				linef(a.out, "It is paused: look around, then run `behest unpause`.")
			}
		})
		select {
		case <-signalled.Done():
		case <-s.Stopping():
		}
		restore()
		slog.Info("stopping")
		return s.Close()
	})
	c.Flags().StringVar(&options.Listen, "listen", "", "listen on `HOST:PORT`, whatever behest.yaml says")
	c.Flags().StringVar(&logFormat, "log-format", "", "log as `FORMAT`: text or json (default $BEHEST_LOG_FORMAT, else text)")
	c.Flags().StringVar(&logLevel, "log-level", "", "log from `LEVEL` up: debug, info, warn or error (default $BEHEST_LOG_LEVEL, else info)")
	c.Flags().BoolVar(&options.Paused, "paused", false, "carry out nothing until behest unpause")
	c.Flags().BoolVar(&options.TrustDatabase, "trust-database", false, "believe every row of the database as it stands, whoever wrote it")
	c.Flags().StringVar(&options.NewToken, "new-token", "", "replace the lost token of the person `NAME`, and keep it in the home")
	return c
}

func (a *app) unpause() *cobra.Command {
	return command("unpause", "Let a server that was started with --paused work", func([]string) error {
		return do(a, "POST /unpause", nil, func(wire.Status) { linef(a.out, "Work goes on.") })
	})
}

func (a *app) stop() *cobra.Command {
	return command("stop", "Stop the server; its runs go on at the next start", func([]string) error {
		local := os.Getenv("BEHEST_URL") == ""
		if local && !a.home.Taken() {
			a.present(map[string]bool{"stopped": false}, func() { linef(a.out, "No server is running.") })
			return nil
		}
		status, err := ask[wire.Status](a, "POST /stop", nil)
		if err != nil {
			return err
		}
		for deadline := time.Now().Add(startTime); local && a.home.Taken(); time.Sleep(poll) {
			if pid := a.home.Address().PID; pid != 0 && pid != status.PID {
				break
			} else if time.Now().After(deadline) {
				return fmt.Errorf("the server, process %d, has not stopped; see %s", status.PID, a.home.Path(home.Log))
			}
		}
		a.present(map[string]bool{"stopped": true}, func() { linef(a.out, "Stopped.") })
		return nil
	})
}

func (a *app) doctor() *cobra.Command {
	return command("doctor", "Try all that Behest depends on, and say how to mend it", func([]string) error {
		diagnosis, err := ask[wire.Diagnosis](a, "GET /doctor", nil)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, f := range diagnosis.Checks {
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows = append(rows, []string{f.State, f.Check, line})
			}
			if f.State == wire.Failed && f.Check == wire.ConfigCheck {
				err = exitUsage
			} else if f.State == wire.Failed && err == nil {
				err = exitFailed
			}
		}
		a.present(diagnosis, func() { table(a.out, rows) })
		return err
	})
}
