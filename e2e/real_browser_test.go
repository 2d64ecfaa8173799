//go:build unix && real

package e2e

import (
	"os"
	"os/exec"
	"testing"
)

func TestRealBrowserWorksTheConsole(t *testing.T) {
	t.Parallel()
	c := exec.CommandContext(t.Context(), "node", "--test", "browser/console.test.js")
	c.Env = append(os.Environ(), "BEHEST="+binary)
	if said, err := c.CombinedOutput(); err != nil {
		t.Fatalf("%v; `make test-browser` installs what it needs\n%s", err, said)
	}
}
