package upstream

import (
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func TestARoundOfRefusalsHalvesTheLimitOnce(t *testing.T) {
	var l adaptiveLimit
	now := start.Add(time.Second)
	for range 16 {
		l.Refused(start, now, 16)
	}
	if got := l.Most(now); got != 8 {
		t.Errorf("the limit is %d", got)
	}
	if l.Lift(now.Add(Calm-1)) || !l.Lift(now.Add(Calm)) || l.Most(now.Add(Calm)) != 0 {
		t.Error("it was not lifted just when it had been calm")
	}
}

func TestTheLimitFindsWhatAnUpstreamTakes(t *testing.T) {
	for _, takes := range []int{1, 5, 40} {
		var l adaptiveLimit
		now, sent, refused := start, 0, 0
		for round := range 400 {
			most, began := l.Most(now), now
			if most == 0 {
				most = 200
			}
			now = now.Add(time.Second)
			for range min(most, takes) {
				l.Answered(now, 0)
			}
			if most > takes {
				l.Refused(began, now, most)
			}
			if round >= 20 {
				sent, refused = sent+most, refused+max(0, most-takes)
			}
		}
		if done := sent - refused; done < 380*takes*2/3 || refused > 380 {
			t.Errorf("an upstream that takes %d at once did %d calls and refused %d in 380 rounds", takes, done, refused)
		}
	}
}

func TestSlownessLowersTheLimitOnlyUnderLoadAndUntilItIsUsual(t *testing.T) {
	var l adaptiveLimit
	now := start
	falls := func(took time.Duration, inFlight int) (fell bool) {
		for range window {
			now = now.Add(took)
			fell = l.Took("op", now.Add(-took), now, inFlight) || fell
		}
		return fell
	}
	if falls(10*time.Millisecond, 16) || falls(100*time.Millisecond, 16) || falls(time.Second, crowd-1) {
		t.Error("it fell for jitter, or for slowness with few calls")
	}
	if !falls(time.Second, 16) || l.Most(now) != 12 {
		t.Errorf("slowness under load left it at %d", l.Most(now))
	}
	for range 10 {
		falls(time.Second, 1)
	}
	if falls(time.Second, 16) {
		t.Error("it fell for what has become usual")
	}
}

func TestAWarmUpEndsByItself(t *testing.T) {
	var l adaptiveLimit
	l.Warm(start)
	for _, want := range []int{1, 2, 4, 8} {
		if l.Most(start) != want {
			t.Fatalf("the limit is %d, want %d", l.Most(start), want)
		}
		for range want {
			l.Answered(start, 0)
		}
	}
	if l.Most(start.Add(Warmup)) != 0 {
		t.Error("it is still limited")
	}
}
