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
	"behest/internal/sandbox/tty"
)

// attachTerminal puts a new terminal between the user's and the child. The user's is made raw,
// so that Ctrl-C and the like take effect on the child's.
func (s *streams) attachTerminal(shared *tty.Terminal) error {
	outer, inner, err := pty.Open()
	if err != nil {
		return err
	}
	s.child[0], s.child[1] = inner, inner
	s.undo = append(s.undo, func() { outer.Close() })
	outerFD := int(outer.Fd())
	_ = unix.SetNonblock(outerFD, true)
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	var relays sync.WaitGroup
	s.undo = append(s.undo, func() {
		signal.Stop(resized)
		close(resized)
		end.Close()
		_ = outer.SetWriteDeadline(time.Now())
		relays.Wait()
		ended.Close()
	})

	err = shared.Start(func(size tty.Size) {
		_ = unix.IoctlSetWinsize(outerFD, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Cols)})
	})
	if err != nil {
		return err
	}
	s.undo = append(s.undo, shared.Close)
	relays.Go(panics.Guard(func() {
		for range resized {
			shared.Resized()
		}
	}))
	relays.Go(panics.Guard(func() { shared.Relay(keysUntil{shared.Keyboard(), ended}) }))
	relays.Go(panics.Guard(func() { _, _ = io.Copy(outer, shared) }))
	relays.Go(panics.Guard(func() {
		awaitHangUp(outerFD)
		shared.ChildGone()
	}))
	s.draining.Go(panics.Guard(func() {
		_, _ = io.Copy(s.output.to(shared), outer)
		_, _ = io.Copy(io.Discard, outer) // A failed writer must not leave the child waiting.
	}))
	return nil
}

func sharedTerminal(spec Spec) (*tty.Terminal, error) {
	if shared, ok := spec.Stdin.(*tty.Terminal); ok {
		return shared, nil
	}
	keyboard, ok := spec.Stdin.(*os.File)
	if !ok || !term.IsTerminal(int(keyboard.Fd())) {
		return nil, errors.New("standard input is not a terminal")
	}
	return tty.New(keyboard, spec.Stdout, nil), nil
}

// awaitHangUp returns when the other side of a terminal has been closed, whether or not its output has been read.
func awaitHangUp(fd int) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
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
