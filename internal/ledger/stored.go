package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"behest/internal/kernel/value"
	"behest/internal/ledger/chunks"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// An entry's row holds its payload in one of three forms, sealed under the tree's key and the entry's place.
// The first byte tells them apart. Any but these two begins the payload's own JSON.
const (
	// formCompressed is followed by one of the other two forms, compressed.
	formCompressed = 1
	// formChunked is followed by the length of a [chunkedHeader], that header, and the payload's [entry.Outline] if it has one.
	formChunked = 2
)

// The sizes, in bytes, from which each form is used.
const (
	minCompressed = 1500
	minChunked    = 4 << 10
)

// chunkedHeader says where a large payload is, and what is needed of it by those who read only its outline.
type chunkedHeader struct {
	// Digest is the entry's. It ties the outline to the one payload that the chain vouches for.
	Digest string `json:"digest"`
	// Chunks is the [chunks.Ref] of the whole payload.
	Chunks []byte     `json:"chunks"`
	Notes  tree.Notes `json:"notes,omitzero"`
	// Brief is the payload's [entry.Brief].
	Brief string `json:"brief,omitempty"`
}

// storedPayload is what a row holds, once it has been opened.
type storedPayload struct {
	// header is nil if text is the whole payload. Otherwise text is its outline, or empty.
	header *chunkedHeader
	text   []byte
}

// Neither constructor can fail with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(32<<10), zstd.WithEncoderConcurrency(2))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxPayload), zstd.WithDecoderConcurrency(2))
		return d
	})
)

var errUnknownForm = errors.New("it is stored in a form that this version cannot read")

// storePayload puts a large payload into the tree's chunks, and gives what its entry's row is to hold.
// The entry must have been applied.
func (tx *Tx) storePayload(e *entry.Entry, payload any, plain []byte) (storedPayload, error) {
	if len(plain) < minChunked {
		return storedPayload{text: plain}, nil
	}
	outline, err := encodePayload(entry.Outline(e.Kind, payload))
	if err != nil {
		return storedPayload{}, err
	}
	header := &chunkedHeader{Digest: e.Digest, Chunks: tx.folded.chunks.Put(tx, plain).Bytes()}
	// An outline that is most of its payload would only store that twice.
	if outline == nil || len(outline) > len(plain)/2 {
		return storedPayload{header: header}, nil
	}
	header.Notes = tx.Tree.NotesOn(e, len(plain))
	header.Brief = entry.Brief(payload)
	return storedPayload{header: header, text: outline}, nil
}

// pack gives the bytes that are sealed.
func (s storedPayload) pack() ([]byte, error) {
	packed := s.text
	if s.header != nil {
		header, err := value.Encode(s.header)
		if err != nil {
			return nil, err
		}
		packed = binary.AppendUvarint([]byte{formChunked}, uint64(len(header)))
		packed = append(packed, header...)
		packed = append(packed, s.text...)
	}
	if len(packed) < minCompressed {
		return packed, nil
	}
	compressed := compressor().EncodeAll(packed, []byte{formCompressed})
	if len(compressed) > len(packed)*7/8 {
		return packed, nil
	}
	return compressed, nil
}

// unpack undoes [storedPayload.pack].
func unpack(packed []byte) (storedPayload, error) {
	if len(packed) > 0 && packed[0] == formCompressed {
		var err error
		packed, err = decompressor().DecodeAll(packed[1:], nil)
		if err != nil {
			return storedPayload{}, err
		}
	}
	if len(packed) == 0 || packed[0] < ' ' && packed[0] != formChunked {
		return storedPayload{}, errUnknownForm
	}
	if packed[0] != formChunked {
		return storedPayload{text: packed}, nil
	}
	length, read := binary.Uvarint(packed[1:])
	if read <= 0 {
		return storedPayload{}, errUnknownForm
	}
	rest := packed[1+read:]
	if length > uint64(len(rest)) {
		return storedPayload{}, errUnknownForm
	}
	header := &chunkedHeader{}
	if err := jsonv2.Unmarshal(rest[:length], header); err != nil {
		return storedPayload{}, err
	}
	return storedPayload{header: header, text: rest[length:]}, nil
}

// openPayload decrypts what an entry's row holds, and checks that a header there is that entry's.
func (k treeKeys) openPayload(e *entry.Entry, sealed []byte) (storedPayload, error) {
	name := payloadName(e.Tree, e.Seq)
	packed, err := k.box.Open(name, sealed)
	if err != nil {
		return storedPayload{}, err
	}
	stored, err := unpack(packed)
	if err != nil {
		return storedPayload{}, fmt.Errorf("%s: %w", name, err)
	}
	if stored.header != nil && stored.header.Digest != e.Digest {
		return storedPayload{}, fmt.Errorf("%s was altered; run `behest verify`", name)
	}
	return stored, nil
}

// readChunks gives a large payload.
func (k treeKeys) readChunks(q store.Querier, e *entry.Entry, header *chunkedHeader) ([]byte, error) {
	ref, err := chunks.ParseRef(header.Chunks)
	if err != nil {
		return nil, err
	}
	plain, err := k.chunks.Get(q, ref)
	if errors.Is(err, chunks.ErrDamaged) {
		return nil, fmt.Errorf("%s was altered: %w", payloadName(e.Tree, e.Seq), err)
	}
	return plain, err
}

func payloadName(tree string, seq int64) string {
	return "the payload of entry " + strconv.FormatInt(seq, 10) + " of tree " + tree
}
