package broker

import (
	"encoding/binary"
	"fmt"
	"io"

	"behest/internal/kernel/value"
)

// maxFrame is the most bytes of any frame. The core takes far less from a broker: see limit.go.
const maxFrame = 96 << 20

var errFrameSize = fmt.Errorf("a message between Behest and the connector's broker is larger than %d MiB", maxFrame>>20)

// header begins each frame.
type header struct {
	Kind kind
	// ID is that of a request, in the request, its reply and its cancellation. Each side numbers its own.
	ID uint64
	// Deadline is when a request's context ends, in nanoseconds since 1970. Zero is never.
	Deadline           int64
	HeadSize, BodySize uint32
}

var headerSize = binary.Size(header{})

// message is what a frame carries: a struct in JSON, and bytes that would be costly or inexact inside it.
type message struct {
	head, body []byte
	// tail is written after the body without being copied, and is read as the end of that.
	tail []byte
	// dropped is set if the body was past its limit, and was not kept. So is head, if that is nil.
	dropped bool
}

type frame struct {
	header
	message
}

func newMessage(head any, body []byte) (message, error) {
	encoded, err := value.Encode(head)
	return message{head: encoded, body: body}, err
}

func (m message) decode(head any) error {
	if m.dropped && m.head == nil {
		return errDropped
	}
	if err := value.Decode(m.head, head); err != nil {
		return fmt.Errorf("a message between Behest and the connector's broker cannot be read: %w", err)
	}
	return nil
}

// encode gives all of a frame but its tail.
func (f frame) encode() ([]byte, error) {
	size := len(f.head) + len(f.body)
	if size+len(f.tail) > maxFrame {
		return nil, errFrameSize
	}
	f.HeadSize = uint32(len(f.head))
	f.BodySize = uint32(len(f.body) + len(f.tail))
	data, err := binary.Append(make([]byte, 0, headerSize+size), binary.BigEndian, f.header)
	if err != nil {
		return nil, err
	}
	data = append(data, f.head...)
	return append(data, f.body...), nil
}

// readFrame keeps only as much of a frame as limitOf allows for its header.
func readFrame(r io.Reader, limitOf func(header) limit) (frame, error) {
	var f frame
	if err := binary.Read(r, binary.BigEndian, &f.header); err != nil {
		return frame{}, err
	}
	size := int64(f.HeadSize) + int64(f.BodySize)
	if size > maxFrame {
		return frame{}, errFrameSize
	}
	most := limitOf(f.header)
	headSize := int(f.HeadSize)
	kept := int(size)
	switch {
	case headSize > most.head:
		f.dropped = true
		_, err := io.CopyN(io.Discard, r, size)
		return f, err
	case int(f.BodySize) > most.body:
		f.dropped = true
		kept = headSize
	}
	data := make([]byte, kept)
	if _, err := io.ReadFull(r, data); err != nil {
		return frame{}, err
	}
	f.head = data[:headSize:headSize]
	f.body = data[headSize:]
	_, err := io.CopyN(io.Discard, r, size-int64(kept))
	return f, err
}
