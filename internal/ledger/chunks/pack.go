package chunks

import (
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The first byte of a packed chunk says how the rest is kept.
const (
	verbatim   = 0
	compressed = 1
)

// coders bounds the chunks that are compressed at once, and so the memory kept for that.
const coders = 4

// Neither constructor can fail with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(maxChunk), zstd.WithEncoderConcurrency(coders))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxChunk), zstd.WithDecoderConcurrency(coders))
		return d
	})
)

// pack writes a chunk into an empty buffer, compressed if that is shorter.
func pack(buffer, chunk []byte) []byte {
	packed := encoder().EncodeAll(chunk, append(buffer, compressed))
	if len(packed) <= len(chunk) {
		return packed
	}
	packed[0] = verbatim
	return append(packed[:1], chunk...)
}

// unpack undoes pack, and may use an empty buffer to do so. It stops at the length of the longest chunk.
func unpack(buffer, packed []byte) ([]byte, error) {
	if len(packed) == 0 {
		return nil, errors.New("it is empty")
	}
	switch packed[0] {
	case verbatim:
		return packed[1:], nil
	case compressed:
		return decoder().DecodeAll(packed[1:], buffer)
	}
	return nil, errors.New("it is in an unknown form")
}
