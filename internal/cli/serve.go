package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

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
		signalled, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer restoreSignals()
		if err := setLogger(logFormat, logLevel); err != nil {
			return err
		}
		options.Home = a.home
		s, err := server.Start(signalled, options)
		if err != nil {
			return err
		}
		go server.TuneHeap(signalled)
		slog.Info("serving", "url", s.URL, "version", wire.Version(), "paused", s.Paused())
		if why := s.WhyPaused(); why != "" {
			slog.Warn("paused, since " + why)
		}
		a.present(home.Address{URL: s.URL, PID: os.Getpid()}, func() { a.printServing(s) })
		select {
		case <-signalled.Done():
		case <-s.Stopping():
		}
		// From here on, a signal ends the process at once.
		restoreSignals()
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

func setLogger(format, level string) error {
	format = cmp.Or(format, os.Getenv("BEHEST_LOG_FORMAT"))
	level = cmp.Or(level, os.Getenv("BEHEST_LOG_LEVEL"))
	logger, err := telemetry.Logger(os.Stderr, format, level)
	if err != nil {
		return err
	}
	slog.SetDefault(logger)
	return nil
}

func (a *app) printServing(s *server.Server) {
	linef(a.out, "Behest serves %s at %s", a.home, cmp.Or(s.SecureURL, s.URL))
	if s.AgentURL != "" {
		linef(a.out, "Agents reach it at %s", s.AgentURL)
	}
	if s.Paused() {
		linef(a.out, "It is paused: look around, then run `behest unpause`.")
	}
}
