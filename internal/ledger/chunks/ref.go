package chunks

import (
	"encoding/binary"
	"errors"
	"math"
)

// nameSize is enough because names are keyed: nobody without the tree's key can search for a collision.
const nameSize = 16

// maxDepth is more levels of lists than any string has.
const maxDepth = 16

// name is the start of a chunk's keyed digest.
type name [nameSize]byte

// Ref says where a stored string is. It means nothing in another tree.
type Ref struct {
	root name
	// depth counts the levels of lists above the string's own chunks.
	depth uint8
	size  int
}

// Size is the length of the string.
func (r Ref) Size() int { return r.size }

// Bytes is the reference as it is stored, in at most 22 bytes.
func (r Ref) Bytes() []byte {
	return binary.AppendUvarint(append(r.root[:], r.depth), uint64(r.size))
}

var errBadRef = errors.New("a reference to stored data is malformed")

// ParseRef undoes [Ref.Bytes]. [Store.Get] reserves the size that a reference states, so keep references where they cannot be altered.
func ParseRef(stored []byte) (Ref, error) {
	if len(stored) < nameSize+2 {
		return Ref{}, errBadRef
	}
	depth := stored[nameSize]
	rest := stored[nameSize+1:]
	size, read := binary.Uvarint(rest)
	if read != len(rest) || size > math.MaxInt32 || depth > maxDepth {
		return Ref{}, errBadRef
	}
	return Ref{root: name(stored), depth: depth, size: int(size)}, nil
}
