//go:build linux && real

package profile

import (
	"os/exec"
	"strings"
	"testing"
)

func TestRealASecretThatWasOnceCommittedIsHiddenOrNoted(t *testing.T) {
	c := newComputer(t)
	c.lay("~/shop/.env = old", "~/shop/inner/.env = same", "~/shop/inner/test.pem = tracked",
		"~/shop/.kube/README = tracked", "~/shop/.kube/prod/config = secret")
	git := exec.CommandContext(t.Context(), "sh", "-ec", `for r in inner .; do (cd $r; git init -q; git add .env $(ls *.pem .kube/README 2>/dev/null)
		git -c user.name=a -c user.email=a@b commit -qm leak; git rm -q --cached .env); done; echo new >.env`)
	git.Dir = c.path("~/shop")
	git.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
	if said, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	task := c.task()
	c.wantList("hide", task.Sandbox.Hide, "./.env", "./.env.local", "./.kube/prod/config")
	own, err := c.plan("claude")
	c.must(err)
	c.must(own.NoteShownSecrets(t.Context(), task.Sandbox.Hide))
	for _, notes := range [][]string{task.notes, own.Notes} {
		if len(notes) != 1 || !strings.Contains(notes[0], "can read inner/.env.") {
			t.Errorf("the notes are %q", notes)
		}
	}
}
