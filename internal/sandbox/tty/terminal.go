// Package tty shares a person's terminal between Behest and a child that is not trusted with it.
//
// The last row is Behest's: the child's terminal is one row shorter, and its output passes a filter that keeps it out
// of that row and drops all that is not drawing. One key is Behest's too. It pauses the child's output and lends the
// whole terminal to a [Visitor], which gets no input from before that. Start at [New].
package tty

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Size is that of a terminal, in characters.
type Size struct{ Rows, Cols int }

// SizeOf gives a terminal's size. One that does not know it is taken to have the classic one.
func SizeOf(terminal *os.File) Size {
	cols, rows, err := term.GetSize(int(terminal.Fd()))
	if err != nil || rows == 0 || cols == 0 {
		return Size{Rows: 24, Cols: 80}
	}
	// A scrolling region has at least two lines.
	return Size{Rows: max(rows, 3), Cols: max(cols, 2)}
}

// Row is what Behest's row shows. While it is Urgent, [Key] is Behest's.
type Row struct {
	Text   string
	Urgent bool
}

// A Visitor has the terminal until it returns, which it must do when ctx ends. It gets each read of the keyboard, and
// an empty alternate screen. It leaves the modes as it found them, and does not save the cursor.
type Visitor func(ctx context.Context, input <-chan []byte, screen io.Writer)

// Terminal is a person's terminal, as a child has it: to read it gives the keys, and to write it draws.
// It is safe for concurrent use.
type Terminal struct {
	keyboard *os.File
	screen   io.Writer
	visitor  Visitor

	// forChild holds the input that the child has yet to read, and unread the rest of one piece of it.
	forChild chan []byte
	unread   []byte
	// childGone ends a visit, and keeps another from starting.
	childGone context.Context
	endVisits context.CancelFunc
	visits    sync.WaitGroup

	mu sync.Mutex
	// filter is nil unless the terminal has been started, and not yet closed.
	filter      *filter
	before      *term.State
	resizeChild func(Size)
	row         Row
	// forVisitor is nil unless the terminal is lent. The child's output then waits for returned.
	forVisitor chan []byte
	returned   *sync.Cond
	// messages wait for the terminal's return.
	messages []byte
	replies  replies
}

// New shares a terminal. It changes nothing until [Terminal.Start]. With no visitor, no row may be urgent.
func New(keyboard *os.File, screen io.Writer, visitor Visitor) *Terminal {
	t := &Terminal{keyboard: keyboard, screen: screen, visitor: visitor, forChild: make(chan []byte, maxUnread), row: Row{Text: " behest"}}
	t.childGone, t.endVisits = context.WithCancel(context.Background())
	t.returned = sync.NewCond(&t.mu)
	return t
}

// Keyboard is the file from which [Terminal.Relay] is to be given the input.
func (t *Terminal) Keyboard() *os.File { return t.keyboard }

// Start makes the terminal raw, and takes its last row. ResizeChild is told the child's size, at once and on each change.
func (t *Terminal) Start(resizeChild func(Size)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, err := term.MakeRaw(int(t.keyboard.Fd()))
	if err != nil {
		return err
	}
	t.before = before
	t.resizeChild = resizeChild
	t.filter = newFilter(SizeOf(t.keyboard))
	t.filter.show(t.row)
	t.resizeChild(t.childSize())
	_ = t.flush() // The child's first write meets the same error.
	return nil
}

func (t *Terminal) childSize() Size { return Size{Rows: t.filter.last(), Cols: t.filter.size.Cols} }

// drawing reports whether the child has the terminal.
func (t *Terminal) drawing() bool { return t.filter != nil && t.forVisitor == nil }

func (t *Terminal) flush() error {
	_, err := t.screen.Write(t.filter.take())
	return err
}

// Write draws the child's output. It waits while the terminal is lent.
func (t *Terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.forVisitor != nil {
		t.returned.Wait()
	}
	if t.filter == nil {
		return 0, os.ErrClosed
	}
	// A terminal forgets its region when it is resized, and the signal may come after this output.
	t.followSize()
	asked := t.filter.queries
	t.filter.feed(output)
	if t.filter.queries > asked {
		t.replies.lastQuery = time.Now()
	}
	return len(output), t.flush()
}

// Resized is to be called when the terminal's size may have changed.
func (t *Terminal) Resized() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.drawing() {
		return
	}
	// It may have changed and changed back.
	if !t.followSize() {
		t.filter.reassert()
	}
	_ = t.flush()
}

func (t *Terminal) followSize() (changed bool) {
	size := SizeOf(t.keyboard)
	if size == t.filter.size {
		return false
	}
	t.filter.fit(size)
	t.resizeChild(t.childSize())
	return true
}

// Show changes Behest's row. With ring, it also rings the bell.
func (t *Terminal) Show(row Row, ring bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if row == t.row && !ring {
		return
	}
	t.row = row
	if !t.drawing() {
		return
	}
	t.filter.show(row)
	if ring {
		t.filter.emit("\a")
	}
	_ = t.flush()
}

// maxMessages bounds the bytes of messages that wait while the terminal is lent.
const maxMessages = 64 << 10

// Messages gives a writer for lines of text that are not the child's drawing, such as errors.
// Before the terminal is started and after it is closed, they go to otherwise.
func (t *Terminal) Messages(otherwise io.Writer) io.Writer { return messageWriter{t, otherwise} }

type messageWriter struct {
	*Terminal
	otherwise io.Writer
}

func (w messageWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.filter == nil:
		return w.otherwise.Write(text)
	case w.drawing():
		w.filter.say(string(text))
		return len(text), w.flush()
	case len(w.messages) < maxMessages:
		w.messages = append(w.messages, text...)
	}
	return len(text), nil
}

// ChildGone ends any visit, so that the child's last output can be drawn.
func (t *Terminal) ChildGone() { t.endVisits() }

// Close gives the terminal back as it was found. [Terminal.Relay] must still be running, since the terminal
// may have yet to answer the child, and the next program would take that for typing.
func (t *Terminal) Close() {
	t.mu.Lock()
	t.endVisits()
	t.mu.Unlock()
	t.visits.Wait()

	t.mu.Lock()
	t.filter.release()
	unanswered := time.Since(t.replies.lastQuery) < replyTime
	_ = t.flush()
	t.mu.Unlock()
	if unanswered {
		t.awaitReplies(context.Background())
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.filter = nil
	_ = term.Restore(int(t.keyboard.Fd()), t.before) // It fails only if the terminal has gone.
}
