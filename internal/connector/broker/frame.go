package broker

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"behest/internal/kernel/value"
)

// Limits on one frame, in bytes. The largest is a listing of 32 MiB, or a result in which every byte is escaped.
const (
	maxFrame = 96 << 20
	// trustedSize is how much is allocated on a header's word. More is allocated only as it arrives.
	trustedSize = 1 << 20
)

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

func readFrame(r io.Reader) (frame, error) {
	var f frame
	if err := binary.Read(r, binary.BigEndian, &f.header); err != nil {
		return frame{}, err
	}
	size := int64(f.HeadSize) + int64(f.BodySize)
	if size > maxFrame {
		return frame{}, errFrameSize
	}
	data, err := readExactly(r, size)
	if err != nil {
		return frame{}, err
	}
	f.head = data[:f.HeadSize:f.HeadSize]
	f.body = data[f.HeadSize:]
	return f, nil
}

func readExactly(r io.Reader, size int64) ([]byte, error) {
	if size <= trustedSize {
		data := make([]byte, size)
		_, err := io.ReadFull(r, data)
		return data, err
	}
	var data bytes.Buffer
	_, err := io.CopyN(&data, r, size)
	return data.Bytes(), err
}
