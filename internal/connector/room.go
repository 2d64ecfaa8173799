package connector

import (
	"io"

	"behest/internal/kernel/value"
)

// A large answer gets room twice: before it is read, so that it waits where it is, and before it is parsed.

// SmallAnswer is how many bytes of an answer are read with no room.
const SmallAnswer = 64 << 10

// MakeRoomToRead is [Call.ReserveText], if the call has that. Only a read can get an error.
func (c Call) MakeRoomToRead(size int) error {
	if c.ReserveText == nil {
		return nil
	}
	return c.ReserveText(size)
}

// MakeRoom is [Call.Reserve], if the call has that. Call it before a large answer is parsed. Only a read can get an error.
func (c Call) MakeRoom(size, footprint int) error {
	if c.Reserve == nil {
		return nil
	}
	return c.Reserve(size, footprint)
}

// MakeRoomFor is [Call.MakeRoom] for a text of JSON. One that is too large to be parsed needs room only as text.
func (c Call) MakeRoomFor(text []byte) error {
	footprint := value.FootprintOfJSON(text)
	if footprint > value.MaxFootprint {
		footprint = 0
	}
	return c.MakeRoom(len(text), footprint)
}

// AnswerReader reads answers, and waits for room once one of them has turned out to be large.
type AnswerReader struct {
	from io.Reader
	wait func() error
	// read is how much has been read of the current answer.
	read    int
	hasRoom bool
}

// NewAnswerReader gives a reader that calls wait before it reads on past [SmallAnswer] bytes.
func NewAnswerReader(from io.Reader, wait func() error) *AnswerReader {
	return &AnswerReader{from: from, wait: wait}
}

func (r *AnswerReader) Read(p []byte) (int, error) {
	if !r.hasRoom && r.read > SmallAnswer {
		if err := r.wait(); err != nil {
			return 0, err
		}
		r.hasRoom = true
	}
	if !r.hasRoom {
		p = p[:min(len(p), SmallAnswer+1-r.read)]
	}
	n, err := r.from.Read(p)
	r.read += n
	return n, err
}

// Next begins another answer of the same stream, and reports whether the last one had room.
func (r *AnswerReader) Next() (hadRoom bool) {
	hadRoom = r.hasRoom
	r.read = 0
	r.hasRoom = false
	return hadRoom
}
