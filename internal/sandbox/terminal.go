//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"behest/internal/panics"
)

// attachTerminal puts a new terminal between the user's and the child. The user's is made raw,
// so that Ctrl-C and the like take effect on the child's.
func (s *streams) attachTerminal(spec Spec) error {
	keyboard, ok := spec.Stdin.(*os.File)
	if !ok || !term.IsTerminal(int(keyboard.Fd())) {
		return errors.New("standard input is not a terminal")
	}
	outer, inner, err := pty.Open()
	if err != nil {
		return err
	}
	s.child[0], s.child[1] = inner, inner
	s.undo = append(s.undo, func() { outer.Close() })
	fd := int(keyboard.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, func() { _ = term.Restore(fd, before) })
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	_ = pty.InheritSize(keyboard, outer) // A terminal of no known size still works.
	outerFD := int(outer.Fd())
	_ = unix.SetNonblock(outerFD, true)
	var relays sync.WaitGroup
	relays.Go(panics.Guard(func() {
		for range resized {
			if size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil {
				_ = unix.IoctlSetWinsize(outerFD, unix.TIOCSWINSZ, size)
			}
		}
	}))
	relays.Go(panics.Guard(func() { _, _ = io.Copy(outer, keysUntil{keyboard, ended}) }))
	s.draining.Go(panics.Guard(func() {
		_, _ = io.Copy(s.output.to(spec.Stdout), outer)
		_, _ = io.Copy(io.Discard, outer) // A failed writer must not leave the child waiting.
	}))
	s.undo = append(s.undo, func() {
		signal.Stop(resized)
		close(resized)
		end.Close()
		_ = outer.SetWriteDeadline(time.Now())
		relays.Wait()
		ended.Close()
	})
	return nil
}

// keysUntil reads a keyboard only when a key is there, so that no read outlasts the run and
// takes a key that was meant for the next program.
type keysUntil struct{ keyboard, ended *os.File }

func (k keysUntil) Read(p []byte) (int, error) {
	if awaitReadable(int(k.ended.Fd()), int(k.keyboard.Fd())) != 1 {
		return 0, io.EOF
	}
	return k.keyboard.Read(p)
}
