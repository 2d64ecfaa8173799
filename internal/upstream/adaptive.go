package upstream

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

// adaptiveLimit is how many calls an upstream is sent at once. It falls by a share at each sign of trouble, and
// rises by one for each round of good answers. Its zero value limits nothing. It reads no clock and takes no lock.
type adaptiveLimit struct {
	most int
	// Cut is when it last fell, and until when it is lifted.
	Cut, until time.Time
	warming    bool
	// good counts the good answers since it last changed.
	good      int
	latencies map[string]*latency
}

type latency struct {
	usual  time.Duration
	recent []time.Duration
	// peak is the most calls that were in flight with one of those.
	peak int
}

// Most is the limit, or 0 for none.
func (l *adaptiveLimit) Most(now time.Time) int {
	if now.Before(l.until) {
		return l.most
	}
	return 0
}

// Lift ends a limit that has run its time, and reports whether there was one.
func (l *adaptiveLimit) Lift(now time.Time) bool {
	lifted := l.most > 0 && l.Most(now) == 0 && !l.warming
	if l.Most(now) == 0 {
		l.most = 0
	}
	return lifted
}

// Warm lets one call through to an upstream that is just back, and doubles that each round.
func (l *adaptiveLimit) Warm(now time.Time) {
	if l.Most(now) == 0 || l.warming {
		l.most = 1
		l.until = now.Add(Warmup)
		l.warming = true
	}
}

// Warming reports whether the limit is only that which follows an outage.
func (l *adaptiveLimit) Warming() bool { return l.warming }

// Refused halves the limit, and reports whether it fell. Calls that were sent before it last fell say nothing new.
func (l *adaptiveLimit) Refused(sent, now time.Time, inFlight int) bool {
	return l.lower(sent, now, inFlight, 2)
}

// lower sets the limit to some quarters of what was in flight, and reports whether that is a change.
func (l *adaptiveLimit) lower(sent, now time.Time, inFlight, quarters int) bool {
	if sent.Before(l.Cut) {
		return false
	}
	was := l.Most(now)
	if was > 0 {
		inFlight = min(inFlight, was)
	}
	l.most = max(1, inFlight*quarters/4)
	l.Cut = now
	l.until = now.Add(Calm)
	l.warming = false
	l.good = 0
	return l.most != was
}

// Answered counts a good answer, and reports whether the limit rose. It never passes ceiling, unless that is 0.
func (l *adaptiveLimit) Answered(now time.Time, ceiling int) bool {
	if l.Most(now) == 0 || ceiling > 0 && l.most >= ceiling {
		return false
	}
	l.good++
	if !l.warming && l.good < l.most {
		return false
	}
	l.most++
	l.good = 0
	return !l.warming
}

// Took notes how long an operation took, and reports whether that made the limit fall by a quarter.
func (l *adaptiveLimit) Took(op string, sent, now time.Time, inFlight int) bool {
	if l.latencies == nil {
		l.latencies = map[string]*latency{}
	}
	if l.latencies[op] == nil {
		l.latencies[op] = &latency{}
	}
	seen := l.latencies[op]
	seen.peak = max(seen.peak, inFlight)
	seen.recent = append(seen.recent, now.Sub(sent))
	if len(seen.recent) < window {
		return false
	}
	slices.Sort(seen.recent)
	median := seen.recent[window/2]
	usual := seen.usual
	peak := seen.peak
	seen.recent = seen.recent[:0]
	seen.peak = 0
	if usual == 0 || median < usual {
		seen.usual = max(median, 1)
		return false
	}
	// What is usual drifts up, so an upstream that has simply become slower is not squeezed for ever.
	seen.usual += (median - usual) / 8
	if median <= 2*usual+slack || peak < crowd {
		return false
	}
	return l.lower(sent, now, peak, 3)
}
