package repo

import (
	"context"
	"fmt"
	"maps"
	"strings"
)

// weigh gives a change its summary, and holds it with every reason that there is.
func (j *judge) weigh(ctx context.Context, c Change, fresh []string) (Change, error) {
	summary, err := j.summary(ctx, c)
	if err != nil {
		return c, err
	}
	c.Summary = summary
	lost, err := j.loses(ctx, c)
	if err != nil {
		return c, err
	}
	c.Diverged, err = j.diverged(ctx, c)
	if err != nil {
		return c, err
	}
	c.Leaves, err = j.leaves(ctx, c, fresh)
	if err != nil {
		return c, err
	}
	var byPath Reason
	if c.After != "" {
		c.Paths, byPath = j.judgePaths(ctx, c, fresh)
	}
	c.Unchecked = byPath.Code == Failed
	for _, why := range []Reason{movedReason(c), lost, j.nameReason(c), byPath, j.headReason(c)} {
		switch {
		case why.Code == "":
		case c.State == Held:
			c.Why.Words += ", and " + why.Words
		default:
			c = c.held(why.Code, why.Words)
		}
	}
	if c.State == Ready && j.copy.options.Ask {
		c = c.held(Asked, askWords)
	}
	return c, ctx.Err()
}

func movedReason(c Change) Reason {
	switch {
	case c.Diverged:
		return Reason{Conflict, "has commits of yours that the agent's lack, so a yes cannot apply it until you merge them by hand"}
	case c.Moved:
		return Reason{Conflict, "was moved by you too"}
	default:
		return Reason{}
	}
}

// mergeCommand merges commits whose files are already in the work tree. Git would refuse to overwrite those that it does
// not track, so they are staged first. It takes an id, since an agent may have chosen the ref's name, and a shell reads this.
const mergeCommand = "git diff -z --name-only --no-renames ...%s | git update-index -z --add --remove --stdin && git merge --autostash %[1]s"

// whereParked ends the reason of a change whose commits have been set aside.
func whereParked(c Change) string {
	words := "; the commits wait at " + c.Park
	if c.Diverged {
		words += "; on that branch, in its top folder, run `" + fmt.Sprintf(mergeCommand, shortName(c.After)) + "`"
	}
	return words
}

// summary says what a change does, such as "2 commits on main".
func (t *tracked) summary(ctx context.Context, c Change) (string, error) {
	name := shortName(c.Name)
	switch {
	case c.Name == head:
		return "switches from " + shortName(c.Before) + " to " + shortName(c.After), nil
	case !isBranch(c.Name) && c.After == "":
		return "deletes the tag " + name, nil
	case !isBranch(c.Name):
		return "the tag " + name, nil
	case c.After == "":
		return "deletes the branch " + name, nil
	}
	since := []string{c.Before}
	if c.Before == "" {
		name = "the new branch " + name
		since = t.Start
	}
	added, err := t.q.commits(ctx, c.After, since)
	switch {
	case len(added) > 0:
		return count(len(added), "commit") + " on " + name, err
	case c.Before == "":
		return name, err
	default:
		return "moves " + name + " back", err
	}
}

// loses holds a change that takes away commits, unless they are the run's own and have been replaced or merged.
func (j *judge) loses(ctx context.Context, c Change) (Reason, error) {
	own := j.Floor[c.Name] == ""
	switch {
	case c.Before == "" || c.Name == head && (!isID(c.Before) || c.Before != j.Floor[head]):
		return Reason{}, nil
	case c.Name == head:
		left, err := j.q.commits(ctx, c.Before, j.theirs.ids("refs/"), []string{c.Commit})
		return dropReason(len(left), "leaves %s of yours on no branch"), err
	case !isID(c.Before) || !own && (c.After == "" || !isBranch(c.Name)):
		return Reason{Rewrite, "is yours, and would be replaced or deleted"}, nil
	case !isBranch(c.Name):
		return Reason{}, nil
	case c.After == "":
		others := maps.Clone(j.theirs)
		delete(others, c.Name)
		left, err := j.q.commits(ctx, c.Before, others.history(), j.ours.ids(branchPrefix))
		return dropReason(len(left), "has %s that no other branch has"), err
	}
	dropped, err := j.q.commits(ctx, c.Before, []string{c.After})
	if err != nil || len(dropped) == 0 {
		return Reason{}, err
	}
	unshared, err := j.q.commits(ctx, c.Before, []string{c.After, j.Floor[c.Name]}, j.Start, j.theirs.ids(remotePrefix))
	return dropReason(len(dropped)-len(unshared), "would lose %s that you made or pushed"), err
}

func dropReason(commits int, format string) Reason {
	if commits == 0 {
		return Reason{}
	}
	return Reason{Rewrite, fmt.Sprintf(format, count(commits, "commit"))}
}

// nameReason holds a new ref that git would take for another, as it would a tag "main" or a branch "origin/main".
func (j *judge) nameReason(c Change) Reason {
	if c.Before != "" || c.Name == head {
		return Reason{}
	}
	short := strings.SplitN(c.Name, "/", 3)[2]
	taken := short == head || isID(short) || short[0] == '-' || strings.HasPrefix(short, "refs/")
	for _, other := range []string{"refs/" + short, branchPrefix + short, tagPrefix + short, remotePrefix + short} {
		taken = taken || other != c.Name && j.theirs[other] != ""
	}
	if !taken {
		return Reason{}
	}
	return Reason{Conflict, "has a name that git could take for something else"}
}

func (j *judge) headReason(c Change) Reason {
	if c.Name != head {
		return Reason{}
	}
	if branch, found := j.Waiting[j.ours.branch()]; found && branch.Name != whole && branch.State != Ready {
		return Reason{HeldPath, "waits for the branch " + shortName(branch.Name)}
	}
	if op := j.operation(); op != "" {
		return Reason{InUse, "is where the agent left a " + op + " unfinished"}
	}
	return Reason{}
}
