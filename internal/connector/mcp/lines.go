package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

var errLongLine = errors.New("the line is too long")

// lines yields r's lines, without their endings. For a line over limit bytes it
// yields the beginning with errLongLine, and skips the rest. Any other error is
// last. Text after the final newline may have been cut short, and is dropped.
func lines(r io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		buffered := bufio.NewReader(r)
		var line []byte
		skipping := false
		for {
			piece, err := buffered.ReadSlice('\n')
			more := errors.Is(err, bufio.ErrBufferFull)
			if err != nil && !more {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			if !skipping {
				line = append(line, piece...)
			}
			switch {
			case len(line) > limit:
				if !yield(line, errLongLine) {
					return
				}
				line, skipping = nil, more
			case more:
			case !skipping && !yield(bytes.TrimRight(line, "\r\n"), nil):
				return
			default:
				line, skipping = nil, false
			}
		}
	}
}

// event is a server-sent event.
type event struct {
	name string
	data []byte
}

func (e event) isMessage() bool { return e.name == "" || e.name == "message" }

// events yields the events of a stream that carry data. An error is last.
func events(stream io.Reader) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		var e event
		for line, err := range lines(stream, maxMessage) {
			if errors.Is(err, errLongLine) || len(e.data) > maxMessage {
				yield(event{}, errTooLarge)
				return
			}
			if err != nil {
				yield(event{}, noReply(err))
				return
			}
			field, text, _ := bytes.Cut(line, []byte(":"))
			switch {
			case string(field) == "event":
				e.name = string(bytes.TrimSpace(text))
			case string(field) == "data":
				e.data = append(append(e.data, bytes.TrimPrefix(text, []byte(" "))...), '\n')
			case len(line) == 0:
				if e.data = bytes.TrimSpace(e.data); len(e.data) > 0 && !yield(e, nil) {
					return
				}
				e = event{}
			}
		}
	}
}
