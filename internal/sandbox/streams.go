//go:build linux && (amd64 || arm64)

package sandbox

import (
	"io"
	"os"
	"slices"
	"sync"

	"behest/internal/panics"
)

// streams carries a child's input and output. The child never holds a caller's own descriptor,
// which it could open again through /proc with more rights than it was given.
type streams struct {
	child    [3]*os.File
	output   meter
	stderr   head // The start of standard error, where bubblewrap explains a failure.
	draining sync.WaitGroup
	undo     []func()
}

// connect starts the copying. It calls stop when the output passes its limit.
func connect(spec Spec, stop func(error)) (*streams, error) {
	s := &streams{output: meter{limit: spec.Output, stop: stop}}
	if err := s.attach(spec); err != nil {
		s.finish()
		return nil, err
	}
	return s, nil
}

func (s *streams) attach(spec Spec) error {
	attachInOut := s.attachPipes
	if spec.Terminal {
		shared, err := sharedTerminal(spec)
		if err != nil {
			return err
		}
		// A child can reach bubblewrap's standard error, so that too must pass the filter.
		spec.Stderr = shared.Messages(io.Discard)
		attachInOut = func(Spec) error { return s.attachTerminal(shared) }
	}
	if err := attachInOut(spec); err != nil {
		return err
	}
	if err := s.pipeOut(2, io.MultiWriter(&s.stderr, s.output.to(spec.Stderr))); err != nil {
		return err
	}
	u := childUser(spec.Reach)
	if !u.standIn {
		return nil
	}
	// Only its owner can open one again as /dev/stdout and the like.
	for _, stream := range s.child {
		if err := stream.Chown(u.uid, u.gid); err != nil {
			return &Unavailable{Reason: "root cannot become another user here: " + err.Error(), Fix: "run Behest as an ordinary user"}
		}
	}
	return nil
}

func (s *streams) attachPipes(spec Spec) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.child[0] = r
	s.undo = append(s.undo, func() { w.Close() })
	panics.Go(func() {
		defer w.Close()
		if spec.Stdin != nil {
			_, _ = io.Copy(w, spec.Stdin) // A child need not read its input.
		}
	})
	return s.pipeOut(1, s.output.to(spec.Stdout))
}

func (s *streams) pipeOut(fd int, to io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	s.child[fd] = w
	s.draining.Go(panics.Guard(func() {
		defer r.Close() // The child learns of a failed writer as a broken pipe.
		_, _ = io.Copy(to, r)
	}))
	return nil
}

// finish delivers the output that is left once the processes have gone, and gives the start of their standard error.
func (s *streams) finish() string {
	for _, f := range s.child {
		f.Close()
	}
	s.draining.Wait()
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
	return string(s.stderr)
}

// A meter counts the bytes of several writers, and lets one write at a time: they may be the same.
type meter struct {
	sync.Mutex
	limit, used int64
	exceeded    bool
	stop        func(error)
}

type metered struct {
	*meter
	w io.Writer
}

func (m *meter) to(w io.Writer) io.Writer {
	if w == nil {
		w = io.Discard
	}
	return metered{m, w}
}

func (m metered) Write(p []byte) (int, error) {
	m.Lock()
	defer m.Unlock()
	left := m.limit - m.used
	if m.limit > 0 && int64(len(p)) > left {
		m.used = m.limit
		m.exceeded = true
		m.stop(ErrOutput)
		n, _ := m.w.Write(p[:left])
		return n, ErrOutput
	}
	m.used += int64(len(p))
	return m.w.Write(p)
}

// A head keeps the first bytes written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const size = 1024
	*h = append(*h, p[:min(len(p), size-len(*h))]...)
	return len(p), nil
}
