package notify

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
)

// inherited is all that a command gets of the server's environment.
var inherited = []string{"PATH", "HOME", "LANG", "TZ", "SYSTEMROOT"}

func (n *Notifier) command(ctx context.Context, r *config.Receiver) (*exec.Cmd, error) {
	if _, err := exec.LookPath(r.Command[0]); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, r.Command[0], r.Command[1:]...)
	cmd.Dir = r.Dir
	cmd.WaitDelay = time.Second
	cmd.Env = []string{} // With nil it would inherit everything.
	for _, name := range inherited {
		if setting, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+setting)
		}
	}
	for name, setting := range r.Env {
		setting, err := n.parts.Resolve(ctx, setting)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, name+"="+setting)
	}
	endTogether(cmd)
	return cmd, nil
}

func (n *Notifier) execute(ctx context.Context, r *config.Receiver, e *Event) error {
	cmd, err := n.command(ctx, r)
	if err != nil {
		return err
	}
	var said head
	cmd.Stdin = strings.NewReader(value.Text(e) + "\n")
	cmd.Stderr = &said
	err = cmd.Run()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return &refusal{how: "it ended with " + exit.String(), said: string(said)}
	}
	if errors.Is(err, exec.ErrWaitDelay) {
		return nil // It succeeded, and left something running.
	}
	return err
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(text []byte) (int, error) {
	*h = append(*h, text[:min(len(text), maxSaid-len(*h))]...)
	return len(text), nil
}
