package cli

import "testing"

func TestMemoryIsGivenBackOnceAfterEachSpellOfWork(t *testing.T) {
	var s spell
	for i, look := range []struct {
		megabytes uint64
		over      bool
	}{{10, false}, {10, false}, {200, false}, {400, false}, {400, false}, {400, true}, {400, false}, {420, false}, {420, false}, {420, false}, {500, false}, {500, false}, {500, true}} {
		if got := s.over(look.megabytes << 20); got != look.over {
			t.Errorf("look %d, at %d MB, gave %v", i, look.megabytes, got)
		}
	}
}
