//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"
)

// dice makes the choices about one thing. They depend on the seed and its name, not on what else is going on.
type dice struct{ *rand.Rand }

func roll(seed uint64, name ...any) dice {
	return dice{rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendln(nil, seed, name))))}
}

func (d dice) percent(p int) bool { return d.IntN(100) < p }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// pause reports whether ctx lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await reports whether something came true in time.
func await(ctx context.Context, most time.Duration, holds func() bool) bool {
	return lookEvery(ctx, 3*time.Millisecond, most, holds)
}

// poll is [await] for what costs a request to find out.
func poll(ctx context.Context, most time.Duration, holds func() bool) bool {
	return lookEvery(ctx, 50*time.Millisecond, most, holds)
}

func lookEvery(ctx context.Context, period, most time.Duration, holds func() bool) bool {
	began := time.Now()
	for !holds() {
		if time.Since(began) > most || !pause(ctx, period) {
			return false
		}
	}
	return true
}
