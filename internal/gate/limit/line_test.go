package limit

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func TestTurnsAreEvenInWhateverOrderTheyAreAskedFor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var l line
	turns := make([]int, 7)
	for range 100 * len(turns) {
		for _, i := range random.Perm(len(turns)) {
			l.Ask(strconv.Itoa(i), 0, start)
		}
		for _, i := range random.Perm(len(turns)) {
			if l.Ask(strconv.Itoa(i), 1, start) {
				l.Leave(strconv.Itoa(i))
				turns[i]++
				break
			}
		}
	}
	for _, n := range turns {
		if n != 100 {
			t.Fatalf("the turns went %v", turns)
		}
	}
}

func TestATurnIsNotKeptForOneWhoHasGone(t *testing.T) {
	var l line
	l.Ask("gone", 0, start)
	if l.Ask("next", 1, start) || !l.Ask("next", 1, start.Add(patience)) {
		t.Error("the turn was not kept for just as long as it should be")
	}
}
