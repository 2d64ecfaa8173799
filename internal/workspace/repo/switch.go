package repo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// otherWorktrees gives the files by which git inside knows the branches that the person's other worktrees have checked
// out. It then refuses to switch to one, or to move it, as it does outside.
func (r *realRepo) otherWorktrees(ctx context.Context, now refs) (map[string][]byte, error) {
	out, err := r.run.git(ctx, "", "worktree", "list", "--porcelain")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for n, listed := range strings.Split(out, "\n\n") {
		work, _, _ := strings.Cut(strings.TrimPrefix(listed, "worktree "), "\n")
		_, rest, _ := strings.Cut(listed, "\nbranch ")
		branch, _, _ := strings.Cut(rest, "\n")
		if now[branch] == "" || branch == now.branch() {
			continue
		}
		dir := fmt.Sprintf("worktrees/outside-%d/", n)
		files[dir+head] = []byte(symbolic + branch + "\n")
		files[dir+"gitdir"] = []byte(work + "/.git\n")
		files[dir+"commondir"] = []byte("../..\n")
		files[dir+"locked"] = []byte("it is outside the sandbox\n")
	}
	return files, nil
}

// leaves reports whether a switch does more to the working files than add the fresh commits, which are the run's own.
func (j *judge) leaves(ctx context.Context, c Change, fresh []string) (bool, error) {
	from := j.theirs.checkedOut()
	if c.Name != head || from == "" || c.Commit == from {
		return false, nil
	}
	if c.Commit == "" {
		return true, nil
	}
	lost, err := j.q.commits(ctx, from, []string{c.Commit})
	if err != nil {
		return false, err
	}
	gained, err := j.q.commits(ctx, c.Commit, []string{from})
	return len(lost) > 0 || len(gained) > len(fresh), err
}

// StuckSwitches gives the work trees in which the agent has another commit's files, and where HEAD cannot follow now.
// Those files would look like edits on the person's branch. A person who has declined the switch may still take them.
func (r *Record) StuckSwitches(ctx context.Context, byPerson bool) ([]string, error) {
	var stuck []string
	for repo, s := range r.repos {
		c := s.Waiting[head]
		if !c.Leaves || byPerson && !c.waits() {
			continue
		}
		if !byPerson && c.State != Ready || r.rehearseSwitch(ctx, c, byPerson) != nil {
			stuck = append(stuck, repo)
		}
	}
	return stuck, ctx.Err()
}

// rehearseSwitch plans a switch as if its branch had come back, and does not make it.
func (r *Record) rehearseSwitch(ctx context.Context, c Change, byPerson bool) error {
	t, err := r.open(ctx, c.Repo)
	if err != nil {
		return err
	}
	listed, err := t.real.list(ctx)
	if err != nil {
		return err
	}
	now := listed.refs
	if now[head] == c.After {
		return nil
	}
	next := maps.Clone(now)
	next.set(head, c.After)
	if branch := next.branch(); branch != "" {
		if t.Waiting[branch].Diverged {
			return errors.New("its branch cannot be applied")
		}
		next.set(branch, c.Commit)
	}
	if err := t.checkFree(ctx, head, now, next); err != nil {
		return err
	}
	return t.planIndex(ctx, &step{commit: now.checkedOut()}, c.Commit, overStaged(c, byPerson))
}
