package constraint

import (
	"strings"
	"testing"
)

func TestALongNameIsAHostWithoutBeingEncodedWhole(t *testing.T) {
	var label strings.Builder
	for i := range 20_000 {
		label.WriteRune(rune(0x4e00 + i))
	}
	long := label.String()
	ignored := strings.Repeat("\u3164", 100)
	for name, want := range map[string]bool{
		long + ".com": true, long + "。ＣＯＭ": true, long + ".рф": true, long + ".xn--p1ai": true, "ＷＷＷ." + long: true,
		long + ".txt": false, "a." + long: false, "a.c" + ignored + "om": isHost("a.c\u3164om"),
	} {
		if got := isHost(name); got != want {
			t.Errorf("%.10s…%s: %v", name, name[len(name)-9:], got)
		}
	}
	if !strings.HasPrefix(asciiName(long+".com"), long) {
		t.Error("the long label was encoded")
	}
}
