//go:build real && linux

package repo

import (
	"context"
	"fmt"
	"strings"
	"testing"
)

const mainRef = ".git/refs/heads/main"

func TestRealABranchMovesWithItsIndex(t *testing.T) {
	w := started(t, twoCommits+"echo staged >a; git add a")
	w.person("echo mine >m; git add m")
	before := w.person(everything)
	w.work("commit a agent; git rm -rq dir; git commit -qm gone")
	w.work("commit c; git commit -q --amend -m amended")
	w.work("git commit -q --amend -m again")
	w.waits()
	w.outside(subjects+"; "+stagedNow+"; git write-tree >/dev/null; git fsck --no-dangling; git reflog | grep -c behest",
		"again gone agent dir/b a\nA m\n3")
	c := w.record.Changes()[0]
	log, err := w.record.Text(context.Background(), c.Path(), c.After)
	if err != nil || c.Summary != "3 commits on main" || strings.Count(string(log), "by Pat Person\n") != 3 {
		t.Fatalf("%q, %s, %v", c.Summary, log, err)
	}
	w.undoes(before)
}

func TestRealHeldPathsHoldTheBranch(t *testing.T) {
	for name, c := range map[string][2]string{
		"added and removed": {"commit x/.envrc; git rm -rq x; git commit -qm gone", `"x/.envrc", which is a control file`},
		"made up by a merge": {
			`git switch -qc t; commit t; git switch -q main; git merge -q --no-ff --no-commit t
			echo >.envrc; git add .; git commit -qm m; git branch -qD t`,
			`".envrc"`,
		},
		"link":            {"ln -s /etc/passwd l; git add l; git commit -qm l; git rm -q l; git commit -qm gone", "leads out"},
		"bare repository": {"commit x/HEAD", "make its folder a git repository"},
		"existing commit": {"git merge -q --ff-only side", `".envrc"`},
		"filtered":        {"commit big.bin", `through the filter "lfs"`},
		"rewritten":       {"git commit -q --amend -m mine", "would lose 1 commit that you made"},
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, twoCommits+`git switch -qc side; commit .envrc; git switch -q main
				echo '*.bin filter=lfs' >.git/info/attributes; git config filter.lfs.clean cat`)
			before := w.person(everything)
			tip := w.agent(c[0] + "; git rev-parse HEAD")
			w.settle(false)
			w.waits(mainRef, c[1])
			w.outside(subjects, "dir/b a")
			if name != "existing commit" {
				w.outside("git rev-parse refs/behest/run/heads/main", tip)
			}
			w.reopen()
			w.approve()
			w.outside("git rev-parse HEAD; git for-each-ref refs/behest; "+stagedNow, tip)
			w.undoes(before)
		})
	}
}

func TestRealParkedCommitsAreJudgedAgain(t *testing.T) {
	w := started(t, twoCommits)
	w.work("commit .envrc")
	w.work("git switch -qc other; git tag v1")
	w.waits(".git/HEAD", "waits for the branch other", mainRef, ".envrc", ".git/refs/heads/other", ".envrc", ".git/refs/tags/v1", ".envrc")
	w.must(w.record.Decline(pathsOf(w.record.Waiting())))
	w.person("git tag mine")
	w.settle(true)
	w.waits()
	w.outside("git branch; "+subjects, "* main\ndir/b a")
}

func TestRealWhatThePersonDoesHoldsTheBranch(t *testing.T) {
	for name, c := range map[string]struct{ does, words, mends string }{
		"moved back": {"git reset -q --hard HEAD~", "moved by you", ":"},
		"staged":     {"echo mine >a; git add a", `what you have staged for "a"`, ":"},
		"worktree":   {"git switch -qc mine; git worktree add -q ../other main", "another worktree", "git worktree remove ../other"},
		"merging":    {"git rev-parse HEAD >.git/MERGE_HEAD", "git merge --quit", "git merge --quit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, twoCommits)
			w.agent("commit a agent")
			w.must(w.copy.Sync(context.Background(), false))
			w.person(c.does)
			w.apply(false, mainRef)
			w.waits(mainRef, c.words)
			w.outside("git log -1 --format=%s refs/behest/run/heads/main --; git log main --grep agent", "agent")
			before := w.person(c.mends + "; git ls-files -s")
			w.approve()
			w.outside("git log -1 --format=%s main", "agent")
			w.must(w.undo())
			w.outside("git ls-files -s", before)
		})
	}
	t.Run("a held file", func(t *testing.T) {
		w := started(t, twoCommits)
		w.heldFile = "a"
		w.work("commit a agent")
		w.waits(mainRef, `"a", which is held`)
	})
}

func TestRealCommitsOnBothSidesAreMergedByHand(t *testing.T) {
	w := started(t, twoCommits)
	w.person("commit mine")
	w.work("commit ours")
	w.waits(mainRef, "wait at refs/behest/run/heads/main")
	w.inside(stagedNow, "")
	w.approve()
	w.waits(mainRef, "merge them by hand")
	w.person("git merge -q -m merged refs/behest/run/heads/main")
	w.settle(false)
	w.waits()
	w.inside("git log -1 --format=%s; "+stagedNow, "merged")
}

func TestRealAConflictIsResolvedInside(t *testing.T) {
	w := started(t, twoCommits+"git switch -qc t; commit a t; git switch -q main; commit a m; git merge -q t >/dev/null || :")
	w.work("echo both >a; git commit -qam merged")
	w.waits(mainRef, "git merge --quit")
	w.person("git merge --quit")
	w.approve()
	w.outside("git log -1 --merges --format=%s; git show :a", "merged\nboth")
}

func TestRealBranchesTagsAndStashes(t *testing.T) {
	w := started(t, twoCommits+"git branch old; git tag v0")
	before := w.person(everything)
	w.work("git switch -qc topic; commit t; git tag -am one v1; git branch spare")
	w.outside("git branch --show-current; git describe; "+stagedNow, "topic\nv1")
	w.work("git switch -q main; git merge -q topic; git branch -qD topic spare")
	w.outside("git branch | xargs; "+subjects+"; "+stagedNow, "* main old\nt dir/b a")
	w.work("git switch -qc lone; commit lone")
	w.work("git switch -q --detach main; commit loose")
	w.work("git switch -q main; git branch -qD old lone; git tag -f v0; git tag main; echo kept >a; git stash -q")
	w.settle(true)
	w.waits(".git/refs/heads/lone", "1 commit that no other branch has", ".git/refs/heads/old", "is yours",
		".git/refs/tags/main", "has a name", ".git/refs/tags/v0", "is yours")
	w.outside("git for-each-ref --format='%(subject)' refs/behest | cut -c1-11; git branch --show-current", "loose\nWIP on main\nmain")
	w.approve()
	w.waits()
	w.undoes(before)
}

func TestRealPushedCommitsAreNotAmended(t *testing.T) {
	w := started(t, twoCommits)
	w.work("commit c")
	w.person("git update-ref refs/remotes/origin/main HEAD")
	w.work("git commit -q --amend -m other")
	w.waits(mainRef, "made or pushed")
}

func TestRealUndoKeepsLaterWork(t *testing.T) {
	w := started(t, twoCommits)
	w.work("git switch -qc topic; commit c")
	for _, c := range [][3]string{
		{"echo mine >c; git add c", `staged for "c"`, "git reset -q"},
		{"commit later", "later work would be lost", "git reset -q HEAD~"},
	} {
		before := w.person(c[0] + "\n" + everything)
		if err := w.undo(); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Fatalf("after %s: %v", c[0], err)
		}
		w.outside(everything, before)
		w.person(c[2])
	}
	w.must(w.undo())
	w.settle(false)
	w.waits()
	w.inside("git branch; "+stagedNow, "* main")

	w.work("git branch spare")
	w.person("git switch -q spare")
	w.settle(false)
	if err := w.undo(); err == nil || !strings.Contains(err.Error(), "leave it first") {
		t.Fatalf("on the run's branch: %v", err)
	}
}

func TestRealSettingsAreHeld(t *testing.T) {
	w := started(t, twoCommits+"git remote add origin https://pat:secret@example.com/x; git config include.path mine")
	before := w.person(everything)
	w.work("git config branch.main.remote origin; git config branch.main.merge refs/heads/main")
	w.waits()
	w.work(`git config include.path ours; git remote set-url origin https://example.com/y; ln -s ../../a .git/hooks/pre-push
		printf '#!/bin/sh\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; mkfifo .git/hooks/update
		echo '* filter=x' >.git/info/attributes; echo '[a]b' >.git/config.worktree
		echo . >.git/commondir; echo /x >>.git/objects/info/alternates`)
	w.waits(".git/config", "run a program", ".git/hooks/pre-commit", "run a program", ".git/hooks/pre-push", "run a program")
	w.outside(everything, before)
	c := w.record.Waiting()[0]
	text, err := w.record.Text(context.Background(), c.Path(), c.After)
	if want := "include.path = \"ours\"\nremote.origin.url = \"https://example.com/y\"\n"; err != nil || string(text) != want {
		t.Fatalf("%q, %v", text, err)
	}
	w.approve()
	w.settle(true)
	w.waits()
	w.outside(`git config --get-all include.path; git remote get-url origin; .git/hooks/pre-commit; readlink .git/hooks/pre-push
		find .git -name attributes -o -name commondir -o -name alternates -o -name config.worktree`,
		"mine\nours\nhttps://example.com/y\n../../a")
	w.undoes(before)
}

func TestRealNothingOfEitherRepositoryRunsOutside(t *testing.T) {
	const plant = `printf '#!/bin/sh\ntouch %s/ran; cat\n' >.git/p; chmod +x .git/p; p=$PWD/.git/p
		echo '* filter=f diff=d' >.git/info/attributes
		for k in core.fsmonitor filter.f.smudge diff.d.textconv diff.external gpg.program core.pager core.alternateRefsCommand
		do git config $k $p; done
		for h in reference-transaction post-index-change pre-auto-gc post-checkout; do cp $p .git/hooks/$h; done; git config gc.auto 1`
	t.Parallel()
	w := newWorld(t, twoCommits)
	w.options.Hide = []string{"none"}
	w.options.Hides = func(string) bool { return false }
	w.person(fmt.Sprintf(plant, w.base) + `
		touch -d tomorrow a; git -c core.fsmonitor= -c core.hooksPath=none add a; git config filter.f.clean $p`)
	w.start().work("rm .git/hooks/*; git switch -qc topic; commit c;" + fmt.Sprintf(plant, w.base))
	w.apply(true, ".git/refs/heads/topic", ".git/HEAD")
	w.outside("cat .git/HEAD", "ref: refs/heads/topic")
	w.must(w.undo())
	w.settle(true)
	w.outside("ls ..| grep ran || :; git status >/dev/null 2>&1 </dev/null; ls ../ran", "../ran")
}

func TestRealBadObjectsStayOut(t *testing.T) {
	const commitTree = `; git update-ref refs/heads/bad $(git commit-tree -p HEAD -m bad $t); commit good`
	for name, c := range map[string][2]string{
		".git in a tree": {
			`t=$(printf '040000 tree %s\t.GIT\n' $(git rev-parse HEAD:dir) | git mktree)` + commitTree, "failed their check",
		},
		"forged object": {
			`p() { echo .git/objects/$(echo $1 | sed 's|..|&/|'); }
			x=$(echo x | git hash-object -w --stdin); y=$(echo y | git hash-object -w --stdin)
			t=$(printf '100644 blob %s\tf\n' $x | git mktree); mv -f $(p $y) $(p $x)` + commitTree, "did not come back",
		},
		"endless tree": {
			`t=$(git rev-parse HEAD:dir)
			for i in $(seq 40); do t=$(printf '040000 tree %s\ta\n040000 tree %s\tb\n' $t $t | git mktree); done` + commitTree,
			"more than the 100 paths",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, twoCommits)
			w.limits.paths = 100
			w.start().work(c[0])
			w.approve()
			w.waits(".git/refs/heads/bad", c[1])
			w.outside("git branch; git fsck --no-dangling; "+subjects, "* main\ngood dir/b a")
		})
	}
}

func TestRealABrokenRepositoryIsReported(t *testing.T) {
	w := started(t, twoCommits)
	w.agent("commit c; echo '[' >>.git/config")
	w.settle(true)
	w.waits(".git", "could not be read")
	w.work("sed -i '$d' .git/config")
	w.waits()
	w.work("rm -rf .git")
	w.settle(true)
	w.waits()
	w.outside(subjects, "c dir/b a")
}

func TestRealAskHoldsAllAndANewCopyLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, twoCommits)
	w.options.Ask = true
	before := w.person(everything + "; git count-objects -v")
	w.start().agent("commit c")
	w.must(w.open(true))
	w.settle(true)
	w.waits(mainRef, "apply: ask")
	w.outside(everything+"; git count-objects -v", before)
	w.start().work("commit d")
	w.approve()
	w.outside("git log --all --format=%s | sort | xargs", "a c d dir/b")
}

func TestRealLimits(t *testing.T) {
	for name, c := range map[string]struct {
		lower               func(*limits)
		within, past, words string
	}{
		"refs":    {func(l *limits) { l.refs = 2 }, "git tag a; git tag b", "echo c d e | xargs -n1 git tag", "than 2 changed"},
		"paths":   {func(l *limits) { l.paths = 4 }, "commit c; commit d", "for f in e f g h i; do commit $f; done", "the 4 paths"},
		"applied": {func(l *limits) { l.applied = 2 }, "git tag a; git tag b", "git tag c", "past the 2 refs"},
		"pack": {
			func(l *limits) { l.packBytes = 64 << 10 }, "head -c 63000 /dev/urandom >c; git add c; git commit -qm c",
			"head -c 3000 /dev/urandom >d; git add d; git commit -qm d", "limit of 64 KiB",
		},
		"hook": {
			func(*limits) {}, "head -c 262144 /dev/zero >.git/hooks/update", "head -c 262145 /dev/zero >.git/hooks/update",
			"larger than 256 KiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, twoCommits)
			c.lower(&w.limits)
			w.start().work(c.within)
			w.approve()
			w.waits()
			w.work(c.past)
			if waiting := w.record.Waiting(); len(waiting) != 1 || !strings.Contains(waiting[0].Why.Words, c.words) {
				t.Fatalf("%+v", waiting)
			}
		})
	}
	t.Run("repositories", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, "git init -q; git init -q a; git init -q b")
		w.limits.repositories = 2
		w.options.Repos = []string{"", "a", "b"}
		notes := w.start().copy.Notes()
		if len(w.copy.Mounts()) != 2 || len(notes) != 1 || !strings.Contains(notes[0], "more than 2 repos") {
			t.Fatalf("%q", notes)
		}
	})
}
