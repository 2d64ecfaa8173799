//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/server/home"
)

// login runs the command, and hands deliver its input and the address that the browser is sent to.
func (d *desk) login(deliver func(stdin io.Writer, address string)) {
	var out strings.Builder
	c := d.command(binary, "login", "notes")
	c.Stdout = &out
	stdin, err := c.StdinPipe()
	d.must(err)
	stderr, err := c.StderrPipe()
	d.must(err)
	d.must(c.Start())
	var said string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "  http") {
			deliver(stdin, oauthtest.Consent(d, strings.TrimSpace(lines.Text())))
		}
	}
	if err := c.Wait(); err != nil || out.String() != "Logged in to notes.\n" {
		d.Fatalf("%v\n%s%s", err, said, &out)
	}
}

func TestLoginByBrowserAndByPasting(t *testing.T) {
	d, provider := newDesk(t), oauthtest.New(t)
	d.must(d.home.Write(home.Config, anyPort+"connectors: {notes: {mcp: {url: "+provider.URL+", auth: {}}}}"))
	d.write("note.yaml", `
purpose: Keep a note
permits: [{op: notes.note}]
steps: {note: {call: {op: notes.note, args: {text: kept}}}}
`)
	for round, deliver := range []func(io.Writer, string){
		func(_ io.Writer, address string) {
			response, err := http.Get(address)
			d.must(err)
			d.must(response.Body.Close())
		},
		func(stdin io.Writer, address string) { fmt.Fprintf(stdin, "a slip\n %s\n", address) },
	} {
		if said, _ := d.command(binary, "check", "note.yaml").CombinedOutput(); !strings.Contains(string(said), "`behest login notes`") {
			t.Fatalf("check does not name the command: %s", said)
		}
		d.login(deliver)
		d.want(d.behest("run", "note.yaml"), "state", "done")
		if notes := provider.Change(func(s *oauthtest.State) { s.Access, s.Refresh = "revoked", "revoked" }).Notes; len(notes) != round+1 {
			t.Fatalf("the notes are %q", notes)
		}
		d.crash()
	}
	d.want(d.behest("verify"), "ok", "true")
}
