//go:build real && linux

package repo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"behest/internal/sandbox/sandboxtest"
)

func TestRealGitWorksInside(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		w := newWorld(t, twoCommits+`git tag v1; echo kept >a; git stash -q; echo new >c; git add c; touch x.scratch y.local
			echo '*.local' >>.git/info/exclude
			printf '#!/bin/sh\ntouch /tmp/hooked\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
			git remote add origin https://pat:secret@example.com/x.git; git config http.extraHeader 'Authorization: secret'
			git config credential.helper secret; git config commit.gpgSign true
			git config url.https://secret@example.com.insteadOf x`).start()
		w.inside("git status --short; git tag; git stash list | wc -l; git remote get-url origin; grep -rl secret .git || :",
			"A  c\nv1\n1\nhttps://example.com/x.git")
		w.inside(`git commit -qm c; ls /tmp/hooked; git switch -qc topic; git mv dir moved; git commit -qm moved
			git switch -q main; commit d
			git switch -q topic; echo 2 >a; git stash -q; git rebase -q main; git stash pop -q; git diff --name-only
			git log -1 --format=%an
			git fsck --no-dangling; touch "$(cat .git/objects/info/alternates)/x" 2>/dev/null || echo read-only`,
			"/tmp/hooked\na\nPat Person\nread-only")
		w.settle(true)
		w.waits()
		w.outside("git branch --show-current; "+subjects+"; "+stagedNow, "topic\nmoved d c dir/b a")
	})
}

// diff-files reads no file, and lists each whose stat data does not fit.
func TestRealTheIndexFitsTheCopy(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		w := newWorld(t, `git init -q; for f in clean edited swapped other; do printf '%8s' $f >$f; done; touch -d @1500000000.5 *
			git add .; git commit -qm all; printf '%8s' x >edited; cp -p other new; mv new swapped`).start()
		w.inside("git diff-files --name-only | xargs; git status --short | xargs", "edited swapped\nM edited M swapped")
	})
}

func TestRealEachLayoutWorks(t *testing.T) {
	const origin = "git init -q ../origin; (cd ../origin; commit a; commit far/c; commit dir/b; git config uploadpack.allowFilter true)\n"
	for name, script := range map[string]string{
		"unborn":      "git init -q; echo 1 >a; git add a",
		"detached":    twoCommits + "git switch -q --detach",
		"sha256":      "git init -q --object-format=sha256; commit a",
		"reftable":    "git init -q --ref-format=reftable 2>/dev/null || git init -q; commit a",
		"split index": twoCommits + "git update-index --split-index --index-version 4",
		"worktree":    origin + `git -C ../origin worktree add -q -b side "$PWD"`,
		"shallow":     origin + `git clone -q --depth 1 "file://$PWD/../origin" .`,
		"partial": origin + `git clone -q --filter=blob:none --sparse "file://$PWD/../origin" .
			git sparse-checkout init --cone --sparse-index; git sparse-checkout set dir`,
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, script)
			before := w.person(everything)
			w.inside("git status --short", w.person("git status --short"))
			tip := w.agent("commit dir/new; git rev-parse HEAD")
			w.settle(true)
			w.waits()
			w.outside("git rev-parse HEAD; git fsck --no-dangling; "+stagedNow, strings.TrimSpace(tip+"\n"+w.agent(stagedNow)))
			w.undoes(before)
		})
	}
}

func TestRealSubmodulesAndNestedRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t, twoCommits+`git init -q ../lib; (cd ../lib; commit l); git -c protocol.file.allow=always submodule -q add ../lib
		git commit -qm lib; git init -q nested; (cd nested; commit n)`)
	w.options.Repos = []string{"", "lib", "nested"}
	w.start().work("(cd lib; commit m); (cd nested; commit o); git commit -qm bump lib")
	w.waits()
	w.outside("git diff HEAD --stat --ignore-submodules=dirty; cd lib; "+subjects+"; cd ../nested; "+subjects, "m l\no n")
	w.work("git add nested; git commit -qm nested")
	w.waits(".git/refs/heads/main", `"nested", which is a new submodule`)
}

func TestRealPlantsMountNothing(t *testing.T) {
	const other = "git init -q ../other; (cd ../other; commit secret; git worktree add -q ../linked)\n"
	for name, script := range map[string]string{
		"gitdir":           "echo gitdir: ../other/.git >.git",
		"other's worktree": "cp ../linked/.git .",
		"link":             "ln -s ../other/.git .git",
		"linked objects":   "git init -q; rm -r .git/objects; ln -s ../../other/.git/objects .git/objects",
		"commondir":        "git init -q; echo ../../other/.git >.git/commondir",
		"made-up worktree": `mkdir -p worktrees/w; echo gitdir: worktrees/w >.git; cd worktrees/w; cp ../../../other/.git/HEAD .
			echo ../../.git >gitdir; echo ../../../other/.git >commondir`,
		"borrowed objects": "git init -q; echo ../../../other/.git/objects >.git/objects/info/alternates",
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, other+script)
			if len(w.copy.Mounts()) != 0 || len(w.copy.Notes()) != 1 || exists(filepath.Join(w.tree, ".git")) {
				t.Fatalf("mounts %v, notes %q", w.copy.Mounts(), w.copy.Notes())
			}
		})
	}
	t.Run("files", func(t *testing.T) {
		w := started(t, twoCommits+`echo secret >../key; git config core.excludesFile "$PWD/../key"; git config x.token secret
			ln -sf ../../../key .git/info/exclude; ln -s ../config .git/info/attributes; ln -s ../../../key .git/hooks/pre-push`)
		w.inside("grep -Rls secret .git || :; "+subjects, "dir/b a")
	})
}

func TestRealHidingWhatGitHoldsIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, twoCommits+"echo key >.env")
	var asked []string
	w.options.Hide = []string{".env"}
	w.options.Hides = func(path string) bool {
		asked = append(asked, path)
		return filepath.Base(path) == ".env"
	}
	w.start()
	w.person("git rm -rq a dir; git commit -qm gone; commit c")
	w.start()
	asked = nil
	w.start()
	if !slices.Equal(asked, []string{"c"}) {
		t.Fatalf("a later start looked at %q, want only the index", asked)
	}
	// An agent's own commits, which wait, are not history.
	w.work("commit sub/.env; commit .envrc")
	w.start()
	for _, c := range [][2]string{
		{"git add .env", "git rm -q --cached .env"},
		{"git stash -qu; echo key >.env", "rm .env; git stash pop -q"},
		{"commit .env; git reset -q HEAD~", "git reflog expire --expire=now --all"},
	} {
		w.person(c[0])
		var exposed *Exposed
		if err := w.open(false); !errors.As(err, &exposed) || !strings.Contains(err.Error(), `would not hide ".env", which`) {
			t.Fatalf("after %s: %v", c[0], err)
		}
		held, err := InHistory(context.Background(), w.real, filepath.Join(w.base, "cache"), []string{".env", "c", "dir", "none"})
		if err != nil || !slices.Equal(held, []string{".env", "c"}) {
			t.Fatalf("after %s, history has %q, %v", c[0], held, err)
		}
		w.person(c[1])
		w.must(w.open(false))
	}
}

func TestRealAFileThatHasChangedSinceItWasCommittedIsHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t, twoCommits+"echo old >.env; git add .env; git commit -qm leak; git rm -q --cached .env; git commit -qm untrack")
	w.options.Hide = []string{".env"}
	w.options.Hides = func(path string) bool { return path == ".env" }
	for script, refused := range map[string]bool{"echo old >.env": true, `printf 'old\r\n' >.env`: true, "echo new >.env": false, "rm -f .env": false} {
		w.person(script)
		err := w.open(false)
		held, heldErr := InHistory(t.Context(), w.real, filepath.Join(w.base, "cache"), []string{".env"})
		w.must(heldErr)
		if _, exposed := errors.AsType[*Exposed](err); exposed != refused || (len(held) > 0) != refused {
			t.Fatalf("after %s: %v, and history has %q", script, err, held)
		}
		if !refused && !strings.Contains(strings.Join(w.copy.Notes(), ""), `earlier versions in git's history: ".env"`) {
			t.Fatalf("after %s, the notes are %q", script, w.copy.Notes())
		}
	}
}

func TestRealControlPathsFollowTheConfiguration(t *testing.T) {
	w := started(t, twoCommits+`git config core.hooksPath tools/hooks; git config include.path ../team.ini
		git config includeIf.onbranch:x.path ../later.ini; printf '[include]\npath = dir/more.ini' >team.ini
		mkdir -p tools/hooks; ln -s ../../check.sh tools/hooks/pre-commit`)
	want := []string{"check.sh", "dir/more.ini", "later.ini", "team.ini", "tools/hooks"}
	if got := w.copy.Control(); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	w.person("echo /none >.git/objects/info/alternates")
	if got := w.start().copy.Control(); !slices.Equal(got, want) || len(w.copy.Notes()) != 1 {
		t.Fatalf("with no git inside, got %q, want %q", got, want)
	}
	w.real += "/tools"
	w.options.Repos = nil
	w.must(w.open(false))
	if got := w.copy.Control(); !slices.Equal(got, []string{"hooks"}) {
		t.Fatalf("in a folder of the work tree, got %q", got)
	}
}

func TestRealThePersonsWorkReachesTheCopy(t *testing.T) {
	w := started(t, twoCommits)
	w.agent("echo ours >a; git add a")
	w.person("commit c; git switch -qc topic; git tag v1; echo theirs >a; echo theirs >dir/b; git add .")
	w.settle(false)
	w.inside("git branch --show-current; git tag; git show :a :dir/b; "+subjects, "topic\nv1\nours\ntheirs\nc dir/b a")
	w.person("git reset -q --hard; git switch -q main; git branch -qD topic")
	w.settle(false)
	w.inside("git branch; "+stagedNow, "* main\nM a")
	w.waits()
}

func TestRealNothingChangedCostsNoProcess(t *testing.T) {
	w := started(t, twoCommits)
	w.agent("git status; git log")
	// With an ended context, no process could start.
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	w.must(w.copy.Sync(ended, false))
	w.agent("commit c")
	if err := w.copy.Sync(ended, false); !errors.Is(err, context.Canceled) {
		t.Fatalf("after a commit: %v", err)
	}
	w.settle(false)
	w.outside(subjects, "c dir/b a")
}

func TestRealRootActsAsTheOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	t.Parallel()
	w := newWorld(t, twoCommits+"git config user.name O; git config user.email o@example.com; chown -R 65529:65529 .; chmod 755 .. ../..")
	w.start().work("commit c; git tag v1; git config alias.l log; touch .git/hooks/pre-push")
	w.approve()
	w.waits()
	w.outside("find . ! -uid 65529; cat .git/refs/tags/v1; ls .git/hooks/pre-push", w.agent("git rev-parse HEAD")+"\n.git/hooks/pre-push")
}
