//go:build unix

package e2e

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/server/home"
)

func TestAShortLoginThroughLocalhost(t *testing.T) {
	d := newDesk(t)
	provider := oauthtest.Speaking(t, oauthtest.Dialect{Lasts: func(url.Values, bool) bool { return false }})
	d.must(d.home.Write(home.Config, anyPort+"connectors: {notes: {mcp: {url: "+provider.URL+", auth: {}}}}"))
	var out strings.Builder
	c := d.command(binary, "login", "notes", "--localhost")
	c.Stdout = &out
	stderr, err := c.StderrPipe()
	d.must(err)
	d.must(c.Start())
	var back string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if !strings.HasPrefix(lines.Text(), "  http") {
			continue
		}
		back = oauthtest.Consent(t, strings.TrimSpace(lines.Text()))
		response, err := http.Get(back)
		d.must(err)
		d.must(response.Body.Close())
	}
	d.must(c.Wait())
	if !strings.HasPrefix(back, "http://localhost:") || !strings.Contains(out.String(), "no refresh token, so this login ends at") {
		t.Errorf("the browser went to %s, and the command said %s", back, &out)
	}
}
