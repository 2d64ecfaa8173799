package tty

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"time"

	"behest/internal/panics"
)

// Key names the key that calls the visitor.
const Key = "Ctrl-]"

// key matches it as a control character, and in the two encodings that a child can switch on. In the kitty protocol the
// modifiers are 5, or that with Caps Lock and Num Lock, and an event other than 1 is a repeat or a release.
var key = regexp.MustCompile(`\x1d|\x1b\[27;5;93~|\x1b\[(93(:\d*)*|\d+:\d*:93);(5|69|133|197)(:1)?u`)

const (
	// readSize is the most that one read of the keyboard gives, and maxUnread how many reads are kept for a child.
	// Further ones are dropped, since a child that stops reading must not keep the key from Behest.
	readSize  = 4096
	maxUnread = 16384
	// replyTime is how long a terminal is given to answer.
	replyTime = 2 * time.Second
	// redrawTime lets a child notice one change of size before the next.
	redrawTime = 200 * time.Millisecond

	statusReply = "\x1b[0n"
)

// replies follows the terminal's answers to the question for its status. It answers in order,
// so once it has answered one, all that it was asked before has been answered too.
type replies struct {
	// matched is how much of statusReply the input ends with, and count how many have come.
	matched, count int
	lastQuery      time.Time
	// awaited is closed when all have come. While it is not nil, input is dropped.
	awaited chan struct{}
}

func (r *replies) scan(input []byte) {
	for _, b := range input {
		if b != statusReply[r.matched] {
			r.matched = 0
		}
		if b == statusReply[r.matched] {
			r.matched++
		}
		if r.matched == len(statusReply) {
			r.matched = 0
			r.count++
		}
	}
}

// Relay passes on what is read from the keyboard, until that ends.
func (t *Terminal) Relay(keyboard io.Reader) {
	defer close(t.forChild)
	defer t.endVisits()
	buffer := make([]byte, readSize)
	for {
		n, err := keyboard.Read(buffer)
		if n > 0 {
			t.route(bytes.Clone(buffer[:n]))
		}
		if err != nil {
			return
		}
	}
}

func (t *Terminal) route(input []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.filter == nil {
		return
	}
	t.replies.scan(input)
	if t.replies.awaited != nil {
		if t.replies.count >= t.filter.statusQueries {
			close(t.replies.awaited)
			t.replies.awaited = nil
		}
		return
	}
	if t.forVisitor != nil {
		offer(t.forVisitor, input)
		return
	}
	at := key.FindIndex(input)
	if at == nil || !t.row.Urgent || t.childGone.Err() != nil {
		offer(t.forChild, input)
		return
	}
	offer(t.forChild, input[:at[0]])
	t.forVisitor = make(chan []byte, maxUnread)
	t.filter.suspend()
	_, _ = t.screen.Write(t.filter.take())
	t.visits.Go(panics.Guard(t.visit))
}

func offer(to chan<- []byte, input []byte) {
	select {
	case to <- input:
	default:
	}
}

// Read gives the child its input. Only one goroutine may call it.
func (t *Terminal) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		input, open := <-t.forChild
		if !open {
			return 0, io.EOF
		}
		t.unread = input
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

// awaitReplies drops all input until the terminal has answered whatever it has been asked, or has had time to.
func (t *Terminal) awaitReplies(ctx context.Context) {
	answered := make(chan struct{})
	t.mu.Lock()
	t.replies.awaited = answered
	t.filter.askStatus()
	_ = t.flush()
	t.mu.Unlock()
	select {
	case <-answered:
	case <-ctx.Done():
		// The reply is still to come.
		t.mu.Lock()
		t.replies.lastQuery = time.Now()
		t.mu.Unlock()
	case <-time.After(replyTime):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replies.awaited = nil
	for len(t.forVisitor) > 0 {
		<-t.forVisitor
	}
}

func (t *Terminal) visit() {
	defer t.takeBack()
	t.awaitReplies(t.childGone)
	t.visitor(t.childGone, t.forVisitor, t.screen)
}

// takeBack gives the child the terminal again.
func (t *Terminal) takeBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forVisitor = nil
	t.returned.Broadcast()
	size := SizeOf(t.keyboard)
	resized := size != t.filter.size
	t.filter.resume(size)
	t.resizeChild(t.childSize())
	t.filter.show(t.row)
	t.filter.say(string(t.messages))
	t.messages = nil
	_ = t.flush()
	if resized || !t.filter.alternate {
		return
	}
	// The visitor has drawn over a full-screen child. Every such program draws itself again when its size changes.
	narrower := t.childSize()
	narrower.Cols--
	t.resizeChild(narrower)
	time.AfterFunc(redrawTime, panics.Guard(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.filter != nil {
			t.resizeChild(t.childSize())
		}
	}))
}
