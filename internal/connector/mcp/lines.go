package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

var errLongLine = errors.New("the line is too long")

// lines yields r's lines, without their endings. For a line over limit bytes it yields an outline with
// errLongLine. Any other error is last. Text after the final newline may have been cut short, and is dropped.
func lines(r io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		buffered := bufio.NewReader(r)
		for {
			line, err := readLine(buffered, limit)
			if errors.Is(err, io.EOF) || !yield(line, err) {
				return
			}
			if err != nil && !errors.Is(err, errLongLine) {
				return
			}
		}
	}
}

func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	var line []byte
	for {
		piece, err := r.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !more {
			return nil, err
		}
		line = append(line, piece...)
		if len(line) > limit {
			return outlineLine(r, line, more)
		}
		if !more {
			return bytes.TrimRight(line, "\r\n"), nil
		}
	}
}

// outlineLine reads to the end of a long line, of which beginning has been read.
func outlineLine(r *bufio.Reader, beginning []byte, more bool) ([]byte, error) {
	outline := newOutline()
	_, _ = outline.Write(beginning)
	for more {
		piece, err := r.ReadSlice('\n')
		more = errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !more {
			return nil, err
		}
		_, _ = outline.Write(piece)
	}
	return outline.Bytes(), errLongLine
}

// event is a server-sent event.
type event struct {
	name string
	data []byte
	// outlined means that data is the outline of a line that was too long.
	outlined bool
}

func (e event) messages() []jsonrpc.Message {
	switch {
	case e.name != "" && e.name != "message":
		return nil
	case e.outlined:
		return decodeOutline(e.data)
	}
	return decode(e.data)
}

// events yields the events of a stream that carry data. An error is last.
func events(stream io.Reader) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		var e event
		dispatch := func() bool {
			done := e
			done.data = bytes.TrimSpace(done.data)
			e = event{}
			return len(done.data) == 0 || yield(done, nil)
		}
		for line, err := range lines(stream, maxMessage) {
			switch {
			case errors.Is(err, errLongLine) && bytes.HasPrefix(line, []byte("data:")):
				e.outlined = true
			case errors.Is(err, errLongLine) || len(e.data) > maxMessage:
				yield(event{}, errTooLarge)
				return
			case err != nil:
				yield(event{}, noReply(err))
				return
			}
			field, text, _ := bytes.Cut(line, []byte(":"))
			switch {
			case string(field) == "event":
				e.name = string(bytes.TrimSpace(text))
			case string(field) == "data":
				e.data = append(append(e.data, bytes.TrimPrefix(text, []byte(" "))...), '\n')
			case len(line) == 0 && !dispatch():
				return
			}
		}
		// Some servers leave out the empty line after their last event.
		dispatch()
	}
}
