package chunks

import (
	"math/rand/v2"

	"behest/internal/secret/keys"
)

// A chunk is at least 1 unit long, 2 on average, and at most 4. A small unit makes an edit cheap to store.
// A string past largeString gets a large one, so that it takes few rows.
const (
	smallUnitBits = 10
	largeUnitBits = 13
	largeString   = 2 << 20
	maxUnits      = 4
	maxChunk      = maxUnits << largeUnitBits
)

// window is how many bytes the rolling hash depends on.
const window = 64

// cutter finds the ends of chunks with a gear hash. Its table is secret, so the lengths of a
// tree's rows cannot be matched with a known text, and nobody can write one that cuts badly on purpose.
type cutter struct {
	table    [256]uint64
	unitBits int
}

func newCutter(key keys.Key, size int) *cutter {
	c := &cutter{unitBits: smallUnitBits}
	if size > largeString {
		c.unitBits = largeUnitBits
	}
	source := rand.NewChaCha8(key)
	for i := range c.table {
		c.table[i] = source.Uint64()
	}
	return c
}

// next gives the length of the first chunk of data.
func (c *cutter) next(data []byte) int {
	unit := 1 << c.unitBits
	if len(data) <= unit {
		return len(data)
	}
	data = data[:min(len(data), maxUnits*unit)]
	var hash uint64
	for _, b := range data[unit-window : unit] {
		hash = hash<<1 + c.table[b]
	}
	threshold := uint64(1) << (64 - c.unitBits)
	for i, b := range data[unit:] {
		hash = hash<<1 + c.table[b]
		if hash < threshold {
			return unit + i + 1
		}
	}
	return len(data)
}

// A chunk of a list holds from minNames to maxNames names. Between those, one name in namesPerCut ends it.
const (
	minNames    = 4
	maxNames    = 32
	namesPerCut = 8
)

// nextList gives the length of the first chunk of a list of names.
func nextList(list []byte) int {
	most := min(len(list), maxNames*nameSize)
	for end := minNames * nameSize; end < most; end += nameSize {
		if list[end-1]%namesPerCut == 0 {
			return end
		}
	}
	return most
}
