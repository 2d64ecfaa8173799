package model

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/connector/sse"
	"behest/internal/kernel/operation"
)

const (
	eventStream = "text/event-stream"
	chatEnd     = "[DONE]"
)

// maxHeld bounds the events that wait on a secret's end.
const maxHeld = 4096

// event is one server-sent event. One with no data is a comment.
type event struct {
	name, data string
	meaning
}

// stream hands on a provider's events, whole and scrubbed.
type stream struct {
	*tally
	secrets Secrets
	hide    func(string) string
	hand    func(connector.Part) error
	// beforeEnd, if set, is called before the stream's end is handed on. An error takes the place of that end.
	beforeEnd func() error
	// next is the part being put together.
	next connector.Part
	// held are events whose pieces, joined as text, end in what may be the beginning of a secret.
	held []event
	text string
}

// relay gives nil only for a stream that came to its proper end.
func (s *stream) relay(body io.Reader) error {
	options := sse.Options{Limit: operation.MaxResult, SkipByteOrderMark: true, KeepUnendedLine: true}
	for received, err := range sse.Events(meter{s.tally, body}, options) {
		if errors.Is(err, errOverran) {
			return err
		}
		if errors.Is(err, sse.ErrLongEvent) {
			return errors.New("an event in the provider's stream is too large")
		}
		if err != nil {
			return brokeOff(err)
		}
		// The data is JSON, in which a space does as well as a line break.
		data := strings.ReplaceAll(strings.TrimLeft(string(received.Data), "\n"), "\n", " ")
		e := event{name: received.Name, data: data}
		if received.Unfinished {
			return s.end(e)
		}
		over, err := s.pass(e)
		if over || err != nil {
			return err
		}
	}
	return s.end(event{})
}

func brokeOff(cause error) error {
	return fmt.Errorf("the stream broke off: %w", exchange.Cause(cause))
}

// end deals with a body that closed before its last event. Some servers leave out the blank line
// after that, and some end a chat with the model's last words and their usage.
func (s *stream) end(pending event) error {
	if pending.data != "" {
		if pending.data != chatEnd && !gjson.Valid(pending.data) {
			return brokeOff(io.ErrUnexpectedEOF)
		}
		over, err := s.pass(pending)
		if over || err != nil {
			return err
		}
	}
	if s.finished && s.counters == chatCounters {
		_, err := s.pass(event{data: chatEnd})
		return err
	}
	return brokeOff(io.ErrUnexpectedEOF)
}

// pass counts one event, hands on all that need not be held back, and reports whether the stream is over.
func (s *stream) pass(e event) (over bool, err error) {
	e.meaning = s.read(e.data)
	if e.data == "" {
		e.idle = true
	}
	s.note(e.meaning)
	if e.last && s.beforeEnd != nil {
		if err := s.beforeEnd(); err != nil {
			return true, err
		}
	}
	var failure error
	if e.failure.Type != gjson.Null {
		e.last = true
		e.data = s.hide(s.secrets.Scrub(e.data))
		failure = fmt.Errorf("the provider ended the stream with an error: %.1000s", s.hide(s.secrets.Scrub(e.failure.Raw)))
	}
	if s.interruptsText(e) {
		s.release()
	}
	s.hold(e)
	if s.overran() {
		return true, errOverran
	}
	if e.last || len(s.held) == maxHeld || !s.secrets.Unfinished(s.text) {
		s.release()
	}
	if err := s.handOn(e.last); err != nil {
		return true, err
	}
	return e.last, failure
}

// interruptsText reports whether e shows that the held text does not go on: it is a piece of another text, or
// is neither a piece nor idle.
func (s *stream) interruptsText(e event) bool {
	if e.path == "" {
		return !e.idle
	}
	return len(s.held) > 0 && e.channel != s.held[0].channel
}

func (s *stream) hold(e event) {
	s.held = append(s.held, e)
	if e.path == "" {
		return
	}
	piece := gjson.Get(e.data, e.path).Str
	s.keep(e.channel, piece)
	s.text += piece
}

// handOn gives the client what has been released, if there is any.
func (s *stream) handOn(last bool) error {
	s.next.Last = last
	if s.next.Data == nil {
		return nil
	}
	if err := s.hand(s.next); err != nil {
		return errors.New("the client went away, or the call ran out of time")
	}
	s.next = connector.Part{}
	return nil
}

// release lets the held events go. If their text holds a secret, the first carries it all, scrubbed.
func (s *stream) release() {
	clean := s.secrets.Scrub(s.text)
	spans := clean != s.text
	for _, e := range s.held {
		if spans && e.path != "" {
			e.data, _ = sjson.Set(e.data, e.path, clean)
			clean = ""
		}
		switch {
		case e.data == "":
			s.next.Data = append(s.next.Data, ":\n\n"...)
		case e.name == "":
			s.next.Data = append(s.next.Data, s.secrets.Scrub("data: "+e.data+"\n\n")...)
		default:
			s.next.Data = append(s.next.Data, s.secrets.Scrub("event: "+e.name+"\ndata: "+e.data+"\n\n")...)
		}
	}
	s.held = s.held[:0]
	s.text = ""
}
