package grant

import (
	"encoding/binary"
	"slices"
	"sort"
	"time"

	"behest/internal/kernel/value"
)

// blockCharges is how many charges are packed together.
const blockCharges = 64

// Tally is one meter's charges as running totals, so that any window is a subtraction.
type Tally struct {
	// blocks holds the older charges, and recent the rest. Recent is empty only if there are none at all.
	blocks []block
	recent []charge
}

type charge struct {
	entry, at int64
	total     value.Decimal
}

// block holds charges in a few bytes each, since a batch makes several for every row.
type block struct {
	last charge
	// packed has four varints for each: what it adds to the entry, the time and the total's coefficient, and the total's exponent.
	packed []byte
	// plain is used in its place where a total has too many digits for that.
	plain []charge
}

func pack(charges []charge) block {
	last := charges[len(charges)-1]
	var packed []byte
	var entry, at, before int64
	for _, c := range charges {
		coefficient, exponent, fits := c.total.Parts()
		if !fits {
			return block{last: last, plain: slices.Clone(charges)}
		}
		for _, n := range []int64{c.entry - entry, c.at - at, coefficient - before, int64(exponent)} {
			packed = binary.AppendVarint(packed, n)
		}
		entry = c.entry
		at = c.at
		before = coefficient
	}
	return block{last: last, packed: slices.Clone(packed)}
}

func (b block) unpack() []charge {
	if b.plain != nil {
		return b.plain
	}
	rest := b.packed
	next := func() int64 {
		n, length := binary.Varint(rest)
		rest = rest[length:]
		return n
	}
	charges := make([]charge, 0, blockCharges)
	var entry, at, coefficient int64
	for len(rest) > 0 {
		entry += next()
		at += next()
		coefficient += next()
		charges = append(charges, charge{entry: entry, at: at, total: value.FromParts(coefficient, int32(next()))})
	}
	return charges
}

func (t *Tally) add(entry int64, at time.Time, amount value.Decimal) {
	total := t.total().Add(amount)
	if len(t.recent) == blockCharges {
		t.blocks = append(t.blocks, pack(t.recent))
		t.recent = t.recent[:0]
	}
	t.recent = append(t.recent, charge{entry: entry, at: at.UnixMicro(), total: total})
}

func (t *Tally) total() value.Decimal {
	if len(t.recent) == 0 {
		return value.Decimal{}
	}
	return t.recent[len(t.recent)-1].total
}

// totalAt is the total of the charges that were made no later than a time, in microseconds.
func (t *Tally) totalAt(at int64) value.Decimal {
	first := sort.Search(len(t.blocks), func(i int) bool { return t.blocks[i].last.at > at })
	charges := t.recent
	if first < len(t.blocks) {
		charges = t.blocks[first].unpack()
	}
	made := sort.Search(len(charges), func(i int) bool { return charges[i].at > at })
	switch {
	case made > 0:
		return charges[made-1].total
	case first > 0:
		return t.blocks[first-1].last.total
	}
	return value.Decimal{}
}

// Since is the total charged after a time.
func (t *Tally) Since(since time.Time) value.Decimal {
	if t == nil {
		return value.Decimal{}
	}
	if since.IsZero() {
		return t.total()
	}
	return t.total().Sub(t.totalAt(since.UnixMicro()))
}

// Refund takes an entry's charge out of the moment at which it was made.
func (t *Tally) Refund(entry int64, amount value.Decimal) {
	refund(t.recent, entry, amount)
	for i := len(t.blocks) - 1; i >= 0 && t.blocks[i].last.entry >= entry; i-- {
		charges := t.blocks[i].unpack()
		refund(charges, entry, amount)
		t.blocks[i] = pack(charges)
	}
}

func refund(charges []charge, entry int64, amount value.Decimal) {
	for i := len(charges) - 1; i >= 0 && charges[i].entry >= entry; i-- {
		charges[i].total = charges[i].total.Sub(amount)
	}
}
