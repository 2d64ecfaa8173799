// Package work bounds what input can make the kernel do. Start at [Standard] and [Budget.Spend].
//
// A budget counts steps and bytes, and reads no clock, so the same input passes or fails it on every machine and in
// every replay. Whoever charges one keeps to two laws:
//
//   - The charge comes before the work.
//   - The total depends on neither a cache nor the order in which a map is walked.
//
// A step is a few nanoseconds: about what it takes to compare two short strings.
package work

import (
	"errors"
	"fmt"
	"math"

	"behest/internal/kernel/value"
)

// The limits of one decision, expression or the like.
const (
	MaxSteps  = 100_000_000
	MaxMemory = value.MaxFootprint
)

// endless is more than can ever be spent, and small enough that adding a few of it does not overflow.
const endless = math.MaxInt >> 4

// ErrLimit is wrapped by the error of a budget that has run out, and of other limits on work.
var ErrLimit = errors.New("limit")

// Budget is the work that one task may still do. Once a charge has failed, all later ones do. It is for one goroutine.
type Budget struct {
	subject             string
	steps, memory       int
	maxSteps, maxMemory int
	err                 error
	kept                map[any]any
}

// Standard gives a budget with the usual limits. Its subject, such as "the decision", begins its error.
func Standard(subject string) *Budget { return New(subject, MaxSteps, MaxMemory) }

// New gives a budget of so many steps, and so many bytes of memory.
func New(subject string, steps, memory int) *Budget {
	return &Budget{subject: subject, maxSteps: steps, maxMemory: memory}
}

// Unlimited is for work that has been charged already, or that repeats what is on record.
func Unlimited() *Budget { return New("it", endless, endless) }

// Spend charges steps, and reports whether the work may be done.
func (b *Budget) Spend(steps int) bool {
	if b.err != nil {
		return false
	}
	if steps > b.maxSteps-b.steps {
		b.err = fmt.Errorf("%s is past the work %w of %d million steps", b.subject, ErrLimit, b.maxSteps/1e6)
		return false
	}
	b.steps += steps
	return true
}

// Reserve charges bytes of memory, and reports whether they may be taken.
func (b *Budget) Reserve(bytes int) bool {
	if !b.HasRoom(bytes) {
		return false
	}
	b.memory += bytes
	return true
}

// HasRoom is Reserve for bytes that are free again before the next charge.
func (b *Budget) HasRoom(bytes int) bool {
	if b.err == nil && bytes > b.maxMemory-b.memory {
		b.err = fmt.Errorf("%s is past the memory %w of %d MiB", b.subject, ErrLimit, b.maxMemory>>20)
	}
	return b.err == nil
}

// Err names the limit that a charge went past. It is nil until one has.
func (b *Budget) Err() error { return b.err }

// Spent gives the steps and the bytes that have been charged.
func (b *Budget) Spent() (steps, memory int) { return b.steps, b.memory }

// Keep holds something that the budget has paid for, so that it need not pay again. As with a context's values,
// key is of a type that only the caller's package has.
func (b *Budget) Keep(key, paidFor any) {
	if b.kept == nil {
		b.kept = map[any]any{}
	}
	b.kept[key] = paidFor
}

// Kept gives what [Budget.Keep] holds for key, or nil.
func (b *Budget) Kept(key any) any { return b.kept[key] }

// Times is a × b, for counts. Where that would overflow, it is more than any limit.
func Times(a, b int) int {
	if a != 0 && b > endless/2/a {
		return endless / 2
	}
	return a * b
}

// OfDigits is the steps that one operation takes on a number which has so many digits when written out in full.
func OfDigits(digits int) int {
	const machineWord = 18
	if digits <= machineWord {
		return 8
	}
	return 2*digits + digits*digits/100
}

// OfValue is the steps that it takes to compare v, or to make its [value.Key].
func OfValue(v any) (steps int) {
	switch v := v.(type) {
	case string:
		return 1 + len(v)/32
	case value.Number:
		return OfDigits(value.Digits(v))
	case []any:
		for _, item := range v {
			steps += 2 + OfValue(item)
		}
	case map[string]any:
		steps = 20
		for key, field := range v {
			steps += 20 + len(key)/32 + OfValue(field)
		}
	}
	return 1 + steps
}
