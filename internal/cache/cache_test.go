package cache

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	kb = 1 << 10
	// largestSmall is the size of the largest item that counts as small under limits.
	largestSmall = 10*kb - itemBytes
)

var limits = Limits{Small: 320 * kb, Large: 100 * kb, InUse: time.Minute}

// fixture is a cache with a clock that tests move.
type fixture struct {
	*Cache[string, int]
	clock time.Time
	// made counts the times that each item had to be made.
	made map[string]int
}

func newFixture() *fixture {
	f := &fixture{made: map[string]int{}}
	f.Cache = New[string, int](limits, func() time.Time { return f.clock })
	return f
}

func (f *fixture) need(owner, key string, bytes int) {
	if _, found := f.Get(key); !found {
		f.made[key]++
		f.Put(owner, key, bytes, bytes)
	}
}

func never(int, time.Time) bool { return false }

func TestWhatIsFoundIsWhatWasPutAndTheBoundsHold(t *testing.T) {
	f := newFixture()
	dice := rand.New(rand.NewPCG(1, 0))
	latest := map[string]int{}
	for range 20_000 {
		owner := fmt.Sprint(dice.IntN(8))
		key := fmt.Sprint(owner, " ", dice.IntN(40))
		switch dice.IntN(20) {
		case 0:
			f.Remove(key)
			delete(latest, key)
		case 1:
			latest[key] = 10*kb + dice.IntN(200*kb)
			f.Put(owner, key, latest[key], latest[key])
		case 2:
			f.clock = f.clock.Add(limits.InUse)
			f.Sweep(never)
			if f.Bytes() > limits.Small+limits.Large {
				t.Fatalf("with nothing in use it holds %d bytes", f.Bytes())
			}
		default:
			if got, found := f.Get(key); found && got != latest[key] {
				t.Fatalf("%s is %d, want %d", key, got, latest[key])
			}
			latest[key] = 1 + dice.IntN(largestSmall)
			f.Put(owner, key, latest[key], latest[key])
		}
		if f.small.bytes > limits.Small {
			t.Fatalf("small items take %d bytes", f.small.bytes)
		}
	}
	for owner := range 8 {
		f.RemoveOwner(fmt.Sprint(owner))
	}
	if f.Bytes() != 0 || len(f.items)+len(f.owned) != 0 {
		t.Errorf("emptied, it holds %d bytes in %d items", f.Bytes(), len(f.items))
	}
}

func TestAnOwnerHasAQuarterOfTheBound(t *testing.T) {
	for items, want := range map[int]int{8: 1, 9: 2} {
		f := newFixture()
		for range 2 {
			for i := range items {
				f.need("one", fmt.Sprint(i), largestSmall)
			}
		}
		if f.made["0"] != want {
			t.Errorf("of %d items, the first was made %d times, want %d", items, f.made["0"], want)
		}
	}
}

func TestOneOwnerCannotPushOutAnother(t *testing.T) {
	f := newFixture()
	for i := range 1000 {
		if i%100 == 0 {
			f.need("quiet", "small", kb)
			f.need("quiet", "large", 50*kb)
		}
		f.need("busy", fmt.Sprint("small ", i), largestSmall)
		f.need("busy", fmt.Sprint("large ", i), 500*kb)
	}
	if f.made["small"] != 1 || f.made["large"] != 1 {
		t.Errorf("the quiet owner's items were made %d and %d times", f.made["small"], f.made["large"])
	}
	if f.Bytes() > limits.Small+limits.Large+500*kb {
		t.Errorf("items that were used once take %d bytes", f.Bytes())
	}
}

func TestItemsPastTheBoundStayWhileTheyAreInUse(t *testing.T) {
	for items, stay := range map[int]bool{1: true, maxSpared: true, maxSpared + 1: false} {
		f := newFixture()
		for range 100 {
			f.clock = f.clock.Add(time.Second)
			for i := range items {
				f.need("one", fmt.Sprint(i), 1000*kb)
			}
		}
		if made := f.made["0"]; (made <= oftenUsed) != stay {
			t.Errorf("of %d items that were used 100 times, the first was made %d times", items, made)
		}
		f.clock = f.clock.Add(limits.InUse)
		f.Sweep(never)
		if f.Bytes() != 0 {
			t.Errorf("out of use, %d items still take %d bytes", items, f.Bytes())
		}
	}
}
