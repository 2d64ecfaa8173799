package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"behest/internal/cli/review"
	"behest/internal/door/api/client"
	"behest/internal/sandbox/tty"
)

// watchRequests has the person answer by key until they leave: all requests, or those of one run's tree.
func (a *app) watchRequests(run string) error {
	if a.json || !isTerminal(a.stdin) || !isTerminal(a.raw) {
		return usage("--watch answers by key, so it needs a terminal, and takes no --json")
	}
	// This starts a server if need be, and refuses a run or a token that is wrong.
	if _, err := a.api.Requests(run); err != nil {
		return err
	}
	server, err := a.api.Server()
	if err != nil {
		return err
	}
	keeper := &serverKeeper{connection: a.connection, first: server}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	before, err := term.MakeRaw(int(a.stdin.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(a.stdin.Fd()), before) }()
	flushInput(a.stdin.Fd())
	_, _ = io.WriteString(a.raw, "\x1b[?1049h")
	defer func() { _, _ = io.WriteString(a.raw, "\x1b[?1049l") }()
	review.Run(ctx, review.Options{
		Source: inbox{api: client.New(client.Options{Find: keeper.find}), run: run},
		Input:  readsOf(a.stdin),
		Screen: a.raw,
		Size:   func() tty.Size { return tty.SizeOf(terminalBehind(a.raw)) },
		Stay:   true,
	})
	return nil
}

// readsOf gives each read of a keyboard, for as long as the program runs.
func readsOf(keyboard io.Reader) <-chan []byte {
	reads := make(chan []byte)
	go func() {
		defer close(reads)
		buffer := make([]byte, 4096)
		for {
			n, err := keyboard.Read(buffer)
			if err != nil {
				return
			}
			reads <- bytes.Clone(buffer[:n])
		}
	}()
	return reads
}
