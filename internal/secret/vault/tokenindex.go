package vault

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/kernel/credential"
)

const (
	tokenMark = "[secret loan]"
	// tail is how many of a form's last bytes are looked for. No shorter form is kept.
	tail = 8
	// sieveBits is the logarithm of the sieve's size.
	sieveBits = 25
	// linger is how long past its end a token is still removed.
	linger = time.Hour
)

// tokenIndex finds the tokens of single grants, which come and go by the thousand. It keeps only
// hashes, and neither adding a token nor searching a text takes longer when there are many.
type tokenIndex struct {
	mu   sync.RWMutex
	seed maphash.Seed
	// sieve has a bit set for each tail, so that most places in a text cost no look-up.
	sieve []uint64
	// lengths holds those of the forms that end in each tail.
	lengths map[uint64][]int32
	prints  map[uint64]fingerprint
	// swept is how many prints were left by the last sweep.
	swept int
}

type fingerprint struct {
	tail   uint64
	until  int64
	length int32
}

// Hide has a grant's own token scrubbed until a while after it ends, or for good if until is zero. It is not stored.
func (v *Vault) Hide(token string, until time.Time) { v.tokens.add(token, until, v.ledger.Now()) }

func tailOf(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[len(text)-tail:])) }

func sieveBit(tail uint64) (word, mask uint64) {
	bit := tail * 0x9e3779b97f4a7c15 >> (64 - sieveBits)
	return bit / 64, 1 << (bit % 64)
}

func (l *tokenIndex) add(token string, until, now time.Time) {
	end := int64(math.MaxInt64)
	if !until.IsZero() {
		end = until.Add(linger).Unix()
	}
	l.mu.RLock()
	known := l.prints != nil && l.prints[maphash.String(l.seed, token)].until == end
	l.mu.RUnlock()
	if known {
		return
	}
	all := credential.Forms(token)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.prints == nil {
		l.seed = maphash.MakeSeed()
		l.prints = map[uint64]fingerprint{}
		l.sweep(now)
	} else if len(l.prints) > 2*l.swept+10_000 {
		l.sweep(now)
	}
	for _, form := range all {
		if len(form) >= tail {
			p := fingerprint{tail: tailOf(form), until: end, length: int32(len(form))}
			l.prints[maphash.String(l.seed, form)] = p
			l.index(p)
		}
	}
}

func (l *tokenIndex) index(p fingerprint) {
	word, mask := sieveBit(p.tail)
	l.sieve[word] |= mask
	if !slices.Contains(l.lengths[p.tail], p.length) {
		l.lengths[p.tail] = append(l.lengths[p.tail], p.length)
	}
}

// sweep drops the tokens that have ended.
func (l *tokenIndex) sweep(now time.Time) {
	maps.DeleteFunc(l.prints, func(_ uint64, p fingerprint) bool { return p.until < now.Unix() })
	l.sieve = make([]uint64, 1<<sieveBits/64)
	l.lengths = map[uint64][]int32{}
	l.swept = len(l.prints)
	for _, p := range l.prints {
		l.index(p)
	}
}

// scrub puts one mark in the place of forms that overlap.
func (l *tokenIndex) scrub(text string) string {
	found := l.find(text)
	if found == nil {
		return text
	}
	var clean strings.Builder
	from := 0
	for _, s := range found {
		clean.WriteString(text[from:s.start] + tokenMark)
		from = s.end
	}
	return clean.String() + text[from:]
}

// find gives the spans that hold a token, in order and apart.
func (l *tokenIndex) find(text string) (found []span) {
	if len(text) < tail {
		return nil
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.prints) == 0 {
		return nil
	}
	for end := tail; end <= len(text); end++ {
		last := tailOf(text[:end])
		if word, mask := sieveBit(last); l.sieve[word]&mask == 0 {
			continue
		}
		for _, length := range l.lengths[last] {
			start := end - int(length)
			if start < 0 || l.prints[maphash.String(l.seed, text[start:end])].length != length {
				continue
			}
			found = merge(found, span{start: start, end: end})
		}
	}
	return found
}

// span is a part of a text, in bytes.
type span struct{ start, end int }

// merge adds a span that ends no sooner than any other, joined with those that it overlaps.
func merge(spans []span, next span) []span {
	for len(spans) > 0 && spans[len(spans)-1].end > next.start {
		next.start = min(next.start, spans[len(spans)-1].start)
		spans = spans[:len(spans)-1]
	}
	return append(spans, next)
}
