package model

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
)

const (
	eventStream   = "text/event-stream"
	byteOrderMark = "\ufeff"
	chatEnd       = "[DONE]"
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
	// vet, if set, is asked before the stream's end is handed on. An error takes the place of that end.
	vet func() error
	// next is the part being put together.
	next connector.Part
	// held are events whose pieces, joined as text, end in what may be the beginning of a secret.
	held []event
	text string
}

// relay gives nil only for a stream that came to its proper end.
func (s *stream) relay(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, operation.MaxResult)
	var e event
	for lines.Scan() {
		field, text, _ := strings.Cut(strings.TrimPrefix(lines.Text(), byteOrderMark), ":")
		switch text = strings.TrimPrefix(text, " "); {
		case field == "event":
			e.name = text
		case field == "data":
			// The data is JSON, in which a space does as well as a line break.
			if e.data = strings.TrimPrefix(e.data+" "+text, " "); len(e.data) > operation.MaxResult {
				return errors.New("an event in the provider's stream is too large")
			}
		case len(lines.Bytes()) == 0:
			if over, err := s.pass(e); over || err != nil {
				return err
			}
			e = event{}
		}
	}
	if lines.Err() != nil {
		return brokeOff(lines.Err())
	}
	return s.end(e)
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
		if over, err := s.pass(pending); over || err != nil {
			return err
		}
	}
	if s.finished && s.counters == chatCounters {
		_, err := s.pass(event{data: chatEnd})
		return err
	}
	return brokeOff(io.ErrUnexpectedEOF)
}

func (s *stream) pass(e event) (over bool, err error) {
	if e.meaning = s.read(e.data); e.data == "" {
		e.idle = true
	}
	s.note(e.meaning)
	if e.last && s.vet != nil {
		if err := s.vet(); err != nil {
			return true, err
		}
	}
	if e.failure.Type != gjson.Null {
		e.last, e.data = true, s.hide(s.secrets.Scrub(e.data))
		err = fmt.Errorf("the provider ended the stream with an error: %.1000s", s.hide(s.secrets.Scrub(e.failure.Raw)))
	}
	if e.path == "" && !e.idle || e.path != "" && len(s.held) > 0 && e.channel != s.held[0].channel {
		s.release()
	}
	if s.held = append(s.held, e); e.path != "" {
		piece := gjson.Get(e.data, e.path).Str
		s.keep(e.channel, piece)
		s.text += piece
	}
	if s.overran() {
		return true, errOverran
	}
	if e.last || len(s.held) == maxHeld || !s.secrets.Unfinished(s.text) {
		s.release()
	}
	if s.next.Last = e.last; s.next.Data != nil {
		if s.hand(s.next) != nil {
			return true, errors.New("the client went away, or the call ran out of time")
		}
		s.next = connector.Part{}
	}
	return e.last, err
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
	s.held, s.text = s.held[:0], ""
}
