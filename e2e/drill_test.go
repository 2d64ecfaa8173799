//go:build unix

package e2e

import "testing"

func TestDrillAsksAtTheTerminal(t *testing.T) {
	d := newDesk(t)
	drill := d.terminal("drill")
	drill.expect("This is practice")
	for _, keys := range []string{"perhaps\n", "y\n", "Deny\n", "q\n"} {
		drill.expect("approve, deny, or quit? ")
		drill.press(keys)
	}
	drill.expect(" of 2 right")
	drill.exits(0)
	d.want(d.behest("drill", "practice"), "next", "renewal")
}
