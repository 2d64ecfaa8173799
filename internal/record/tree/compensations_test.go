package tree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomStep(dice *rand.Rand) string {
	path := ""
	for depth := range 1 + dice.IntN(3) {
		if depth > 0 {
			path += "."
		}
		path += []string{"a", "ab", "on_error"}[dice.IntN(3)]
		if dice.IntN(2) == 0 {
			path += fmt.Sprint([]int{[]int{1, 2, 12}[dice.IntN(3)]})
		}
	}
	return path
}

func TestCompensationsAgreeWithAPlainList(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var c Compensations
		var plain []*Undo
		started := func(u *Undo) bool { return u.Act == "started" }
		for range 100 {
			step := randomStep(dice)
			switch dice.IntN(8) {
			case 0:
				c.commit(step, started)
				plain = slices.DeleteFunc(plain, func(u *Undo) bool { return !started(u) && !inDifferentItems(u.Path, step) })
			case 1:
				c.removeInside(step, func(*Undo) bool { return true })
				plain = slices.DeleteFunc(plain, func(u *Undo) bool { return Inside(u.Path, step) })
			default:
				undo := &Undo{Path: step + ".(compensate)", Act: []string{"started", "", "", ""}[dice.IntN(4)]}
				c.add(undo)
				plain = append(plain, undo)
			}
			for _, within := range []string{"", step, ParentPath(step)} {
				want := slices.DeleteFunc(slices.Clone(plain), func(u *Undo) bool { return !Inside(u.Path, within) })
				slices.Reverse(want)
				if got := slices.Collect(c.Inside(within)); !slices.Equal(got, want) {
					t.Fatalf("inside %q are %d compensations, want %d", within, len(got), len(want))
				}
			}
		}
	}
}

func TestACommitInAnItemLooksOnlyAtItsOwnCompensations(t *testing.T) {
	var c Compensations
	for i := range 1000 {
		c.add(&Undo{Path: fmt.Sprintf("all[%d].pay.(compensate)", i)})
	}
	// To look at any but the last would panic.
	clear(c.list[:999])
	c.commit("all[999].confirm", func(*Undo) bool { return false })
	if c.Len() != 999 {
		t.Fatalf("%d are left, want 999", c.Len())
	}
}
