// Package pace holds the arithmetic of sharing an upstream: a [Limit] on calls at once that adapts to
// refusals and latency, and a [Line] in which runs take turns. It reads no clock and takes no lock.
package pace

import (
	"slices"
	"time"
)

const (
	// Calm is how long a limit outlasts the last sign of trouble.
	Calm = 5 * time.Minute
	// Warmup is how long a limit that follows an outage lasts.
	Warmup = 10 * time.Second
	// window is how many of an operation's answers give one median.
	window = 20
	// slack is how far a median must also exceed twice the usual one, so that jitter in quick calls means nothing.
	slack = 250 * time.Millisecond
	// crowd is the fewest calls at once that slowness is blamed on.
	crowd = 4
)

// Limit is how many calls an upstream is sent at once. It falls by a share at each sign of trouble, and
// rises by one for each round of good answers. The zero Limit limits nothing.
type Limit struct {
	most int
	// Cut is when it last fell, and until when it is lifted.
	Cut, until time.Time
	warming    bool
	good       int
	latencies  map[string]*latency
}

type latency struct {
	usual  time.Duration
	recent []time.Duration
	// peak is the most calls that were in flight with one of those.
	peak int
}

// Most is the limit, or 0 for none.
func (l *Limit) Most(now time.Time) int {
	if now.Before(l.until) {
		return l.most
	}
	return 0
}

// Lift ends a limit that has run its time, and reports whether there was one.
func (l *Limit) Lift(now time.Time) bool {
	lifted := l.most > 0 && l.Most(now) == 0 && !l.warming
	if l.Most(now) == 0 {
		l.most = 0
	}
	return lifted
}

// Warm lets one call through to an upstream that is just back, and doubles that each round.
func (l *Limit) Warm(now time.Time) {
	if l.Most(now) == 0 || l.warming {
		l.most, l.until, l.warming = 1, now.Add(Warmup), true
	}
}

// Warming reports whether the limit is only that which follows an outage.
func (l *Limit) Warming() bool { return l.warming }

// Refused halves the limit, and reports whether it fell. Calls that were sent before it last fell say nothing new.
func (l *Limit) Refused(sent, now time.Time, inFlight int) bool {
	return l.lower(sent, now, inFlight, 2)
}

func (l *Limit) lower(sent, now time.Time, inFlight, quarters int) bool {
	if sent.Before(l.Cut) {
		return false
	}
	was := l.Most(now)
	if was > 0 {
		inFlight = min(inFlight, was)
	}
	l.most, l.Cut, l.until, l.warming, l.good = max(1, inFlight*quarters/4), now, now.Add(Calm), false, 0
	return l.most != was
}

// Answered counts a good answer, and reports whether the limit rose. It never passes ceiling, unless that is 0.
func (l *Limit) Answered(now time.Time, ceiling int) bool {
	if l.Most(now) == 0 || ceiling > 0 && l.most >= ceiling {
		return false
	}
	if l.good++; !l.warming && l.good < l.most {
		return false
	}
	l.most, l.good = l.most+1, 0
	return !l.warming
}

// Took notes how long an operation took, and reports whether that made the limit fall by a quarter.
func (l *Limit) Took(op string, sent, now time.Time, inFlight int) bool {
	if l.latencies == nil {
		l.latencies = map[string]*latency{}
	}
	if l.latencies[op] == nil {
		l.latencies[op] = &latency{}
	}
	seen := l.latencies[op]
	seen.peak = max(seen.peak, inFlight)
	if seen.recent = append(seen.recent, now.Sub(sent)); len(seen.recent) < window {
		return false
	}
	slices.Sort(seen.recent)
	median, usual, peak := seen.recent[window/2], seen.usual, seen.peak
	seen.recent, seen.peak = seen.recent[:0], 0
	if usual == 0 || median < usual {
		seen.usual = max(median, 1)
		return false
	}
	// What is usual drifts up, so an upstream that has simply become slower is not squeezed for ever.
	seen.usual += (median - usual) / 8
	return median > 2*usual+slack && peak >= crowd && l.lower(sent, now, peak, 3)
}
