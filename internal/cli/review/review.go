// Package review is the screen on which a person answers requests by key. It knows how a request is shown and when
// a key counts, and nothing of what an answer does. Start at [Run].
//
// A key answers only the request that is on the screen, and only once that has been there for [Pause] with no input.
// It must come alone: a paste, a terminal's reply or a burst of typing answers nothing, and starts the pause again.
package review

import (
	"context"
	"io"
	"slices"
	"time"

	"behest/internal/cli/styled"
	"behest/internal/panics"
	"behest/internal/sandbox/tty"
)

const (
	// Pause is longer than a keyboard's delay before a held key repeats.
	Pause = 700 * time.Millisecond
	// PollEvery is how often the open requests are listed.
	PollEvery = 400 * time.Millisecond
	// noticeTime is how long the screen says that a request has gone, before another takes its place.
	noticeTime = 3 * time.Second
	// redrawEvery bounds how long a new size, or the end of the pause, goes unseen.
	redrawEvery = 50 * time.Millisecond
)

// Source gives the requests.
type Source interface {
	// List gives the ids of the open ones, in the order in which they are to be shown.
	List() ([]string, error)
	Open(id string) (Page, error)
}

// Page is a request as it is shown.
type Page struct {
	Title string
	// Summary must all have been on the screen before anything but a refusal is taken.
	Summary []styled.Line
	// Body follows it. Whole, if there is one, is what a key shows in place of a Body that is a diff.
	Body, Whole []styled.Line
	Choices     []Choice
}

// Choice is one way to answer.
type Choice struct {
	Key, Label string
	Refuses    bool
	// Prompts are what must be typed first, a line for each.
	Prompts []string
	Send    func(typed []string) (Outcome, error)
}

// Outcome is what came of an answer. Unless it is AsExpected, it stays on the screen until a key is pressed.
type Outcome struct {
	Lines      []string
	AsExpected bool
}

// Options are what a review needs.
type Options struct {
	Source Source
	// Input gives each read of a raw terminal, and Screen is its alternate screen.
	Input  <-chan []byte
	Screen io.Writer
	Size   func() tty.Size
	// Stay waits for further requests when none is left.
	Stay bool
}

type review struct {
	Options
	ctx  context.Context
	keys decoder
	// frame is what the screen shows.
	frame   string
	leaving bool

	listed    bool
	open      []string
	listError error
	// answered holds the ids that this person has answered, which a list may still have.
	answered map[string]bool
	// last is what came of the last answer.
	last []string

	// The screen shows notice if there is one, and otherwise current, if there is one.
	notice  *notice
	current *view
}

// notice is a few lines that stay until a key is pressed, or until a time if that is not zero.
type notice struct {
	lines []string
	until time.Time
}

type listing struct {
	ids []string
	err error
}

// Run shows requests until the person leaves, the input ends or ctx does.
func Run(ctx context.Context, o Options) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &review{Options: o, ctx: ctx, keys: newDecoder(), answered: map[string]bool{}}
	_, _ = io.WriteString(r.Screen, enterModes)
	defer func() { _, _ = io.WriteString(r.Screen, leaveModes) }()
	listings := make(chan listing)
	panics.Go(func() { poll(ctx, o.Source, listings) })
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for !r.leaving {
		r.draw()
		select {
		case <-ctx.Done():
			return
		case input, open := <-r.Input:
			if !open {
				return
			}
			r.take(r.keys.decode(input))
		case l := <-listings:
			r.update(l)
		case <-ticker.C:
		}
		r.advance()
	}
}

func poll(ctx context.Context, source Source, to chan<- listing) {
	for ctx.Err() == nil {
		ids, err := source.List()
		select {
		case to <- listing{ids, err}:
			time.Sleep(PollEvery)
		case <-ctx.Done():
		}
	}
}

// update takes in a new list. It never puts another request in place of the one on the screen.
func (r *review) update(l listing) {
	r.listError = l.err
	if l.err != nil {
		return
	}
	r.listed = true
	r.open = slices.DeleteFunc(l.ids, func(id string) bool { return r.answered[id] })
	if r.current == nil || slices.Contains(r.open, r.current.id) {
		return
	}
	if r.notice == nil {
		r.flash(r.current.id + " is no longer open: it was answered elsewhere, replaced or closed.")
	}
	r.current = nil
}

func (r *review) flash(line string) {
	r.notice = &notice{lines: []string{line}, until: time.Now().Add(noticeTime)}
}

// advance finds the screen something to show, if it has nothing.
func (r *review) advance() {
	if r.notice != nil && !r.notice.until.IsZero() && time.Now().After(r.notice.until) {
		r.notice = nil
	}
	switch {
	case r.leaving || r.notice != nil || r.current != nil || !r.listed:
	case len(r.open) > 0:
		r.show(r.open[0])
		if r.Stay {
			_, _ = io.WriteString(r.Screen, "\a")
		}
	case !r.Stay:
		r.leaving = true
	}
}

func (r *review) show(id string) {
	r.current = nil
	page, err := await(r, "Reading "+id+"…", func() (Page, error) { return r.Source.Open(id) })
	if err != nil {
		r.flash(err.Error())
		return
	}
	r.current = &view{id: id, page: page}
}

// await waits for the server. The person can leave meanwhile, and all other input is dropped.
func await[T any](r *review, doing string, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	panics.Go(func() {
		var got result
		defer func() { done <- got }()
		defer panics.Into(&got.err)
		got.value, got.err = call()
	})
	r.drawText([]string{doing}, "q leave")
	for !r.leaving {
		select {
		case got := <-done:
			return got.value, got.err
		case input, open := <-r.Input:
			keys := r.keys.decode(input)
			r.leaving = !open || len(keys) == 1 && leaves(keys[0])
		case <-r.ctx.Done():
			r.leaving = true
		}
	}
	return *new(T), context.Canceled
}

func leaves(k key) bool { return k == "q" || k == keyEscape || k == keyInterrupt || k == keyBehest }

// take deals with the keys of one read.
func (r *review) take(keys []key) {
	var alone key
	if len(keys) == 1 {
		alone = keys[0]
	}
	v := r.current
	switch {
	case r.notice == nil && v != nil && v.typing != nil && alone != keyInterrupt:
		r.typeIn(v, keys)
	case leaves(alone):
		r.leaving = true
	case r.notice != nil:
		if alone == keyEnter || alone == " " {
			r.notice = nil
		}
	case v == nil:
	case alone == keyTab || alone == keyRight:
		r.turn(1)
	case alone == keyLeft:
		r.turn(-1)
	default:
		r.takeOnPage(v, keys, alone)
	}
}

func (r *review) turn(by int) {
	if len(r.open) > 1 {
		r.show(r.open[(slices.Index(r.open, r.current.id)+by+len(r.open))%len(r.open)])
	}
}

func (r *review) takeOnPage(v *view, keys []key, alone key) {
	chosen := slices.IndexFunc(v.page.Choices, func(c Choice) bool { return key(c.Key) == alone })
	if chosen >= 0 && v.ready {
		r.choose(v, v.page.Choices[chosen])
		return
	}
	onlyMoves := len(keys) > 0
	for _, k := range keys {
		onlyMoves = v.move(k) && onlyMoves
	}
	if !onlyMoves || !v.ready {
		v.startPause()
	}
}

func (r *review) choose(v *view, choice Choice) {
	switch {
	case !choice.Refuses && !v.summarySeen:
		v.move(keyPageDown)
		v.startPause()
	case choice.Prompts != nil:
		v.typing = &typing{choice: choice}
	default:
		r.send(v, choice, nil)
	}
}

// typeIn takes a line of an answer. Only an Enter that comes alone ends it.
func (r *review) typeIn(v *view, keys []key) {
	t := v.typing
	switch {
	case slices.Equal(keys, []key{keyEscape}):
		v.typing = nil
		v.startPause()
	case slices.Equal(keys, []key{keyEnter}):
		t.done = append(t.done, string(t.line))
		t.line = nil
		if len(t.done) == len(t.choice.Prompts) {
			v.typing = nil
			r.send(v, t.choice, t.done)
		}
	default:
		for _, k := range keys {
			t.edit(k)
		}
	}
}

func (r *review) send(v *view, choice Choice, typed []string) {
	outcome, err := await(r, "Answering "+v.id+"…", func() (Outcome, error) { return choice.Send(typed) })
	if err != nil {
		r.notice = &notice{lines: []string{err.Error()}}
		v.startPause()
		return
	}
	r.answered[v.id] = true
	r.open = slices.DeleteFunc(r.open, func(id string) bool { return id == v.id })
	r.current = nil
	r.last = outcome.Lines
	if !outcome.AsExpected {
		r.notice = &notice{lines: outcome.Lines}
	}
}
