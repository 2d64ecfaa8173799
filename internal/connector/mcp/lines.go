package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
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
