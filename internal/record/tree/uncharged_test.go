package tree

import (
	"testing"
	"time"
)

func TestTheLevelsOfWhatIsUncharged(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name           string
		count, bytes   int
		later          time.Duration
		stores, floods bool
	}{
		{name: "just within the bytes that are stored", bytes: MaxStoredBytes - 1, stores: true},
		{name: "at the bytes that are stored", bytes: MaxStoredBytes},
		{name: "a second later", bytes: MaxStoredBytes + 511, later: time.Second, stores: true},
		{name: "a second later, and a byte more", bytes: MaxStoredBytes + 512, later: time.Second},
		{name: "just within a flood's bytes", bytes: FloodBytes - 1},
		{name: "at a flood's bytes", bytes: FloodBytes, floods: true},
		{name: "just within a flood's count", count: FloodCount - 1, stores: true},
		{name: "at a flood's count", count: FloodCount, stores: true, floods: true},
		{name: "five drain in a second", count: FloodCount + 4, later: time.Second, stores: true},
		{name: "six do not", count: FloodCount + 5, later: time.Second, stores: true, floods: true},
	} {
		var empty *Uncharged
		level := empty.plus(c.count, c.bytes, start)
		now := start.Add(c.later)
		if level.Stores(now) != c.stores || level.Floods(now) != c.floods {
			t.Errorf("%s: stores is %v, and floods %v", c.name, level.Stores(now), level.Floods(now))
		}
	}
}

func TestAQuietTimeEarnsNoCredit(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	later := start.Add(24 * time.Hour)
	var level *Uncharged
	if !level.plus(1, 1, start).plus(FloodCount, 0, later).Floods(later) {
		t.Error("a day of quiet let a flood pass")
	}
}
