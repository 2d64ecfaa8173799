package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// A Sync can fail because either side's git is at work, so a few are tried before a person is told.
const (
	maxFailures = 5
	syncTime    = 3 * commandTime
)

// whole is the Name of the change that says that a repository's changes could not be read.
const whole = ""

func (in *inner) sync(ctx context.Context, last bool) error {
	innerStamp := in.stampInner()
	realStamp := in.stampReal()
	if innerStamp != in.innerStamp {
		in.seen = nil
	}
	if innerStamp == in.innerStamp && realStamp == in.realStamp && in.failures.Load() == 0 && !last {
		return nil
	}
	in.innerStamp = innerStamp
	in.realStamp = realStamp
	if _, err := in.copy.tree.Lstat(in.dotGit()); errors.Is(err, fs.ErrNotExist) {
		// Without its .git, the agent has deleted no branch.
		in.failures.Store(0)
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, syncTime)
	defer cancel()
	now, err := in.collect(limited, last)
	if err == nil {
		err = in.follow(limited, now)
		if err != nil && ctx.Err() == nil && (last || in.failures.Load() >= maxFailures) {
			// The copy stays behind the person until either side next changes, which loses nothing.
			err = nil
		}
	}
	switch {
	case err == nil:
		in.failures.Store(0)
	case ctx.Err() != nil:
		in.failures.Add(1)
		return errors.Join(ctx.Err(), in.save())
	case last || in.failures.Load() >= maxFailures:
		in.failures.Store(0)
		in.tell(Failed, "could not be read, so its latest commits have not come back: "+err.Error())
	default:
		in.failures.Add(1)
	}
	return in.save()
}

// tell holds a change that stands for all that could not be brought back.
func (in *inner) tell(code Code, words string) {
	c := Change{Repo: in.Repo, Name: whole, Summary: "commits that are only in the copy", Unchecked: true}
	if told, found := in.Waiting[whole]; !found || told.Why.Words != words {
		in.Waiting[whole] = c.held(code, words)
	}
}

// collect stores the agent's changes in the Record, and gives the person's refs.
func (in *inner) collect(ctx context.Context, last bool) (refs, error) {
	if err := in.recover(ctx); err != nil {
		return nil, err
	}
	in.unlock()
	if in.seen == nil {
		seen, err := in.look(ctx)
		if err != nil {
			return nil, err
		}
		in.seen = seen
	}
	if err := errors.Join(in.real.readConfig(ctx), in.q.copyShallow()); err != nil {
		return nil, err
	}
	in.control = in.real.control()
	now, err := in.real.list(ctx)
	if err != nil {
		return nil, err
	}
	in.collectSettings()

	j := newJudge(in, now.refs)
	names := in.changedRefs(now.refs, last)
	var stashes []string
	if last {
		stashes = slices.DeleteFunc(slices.Clone(in.seen.stashes), setOfIDs(in.Stashes, now.stashes))
	}
	limit := in.record.limits.refs
	tooMany := len(names)+len(stashes) > limit
	names = names[:min(len(names), limit)]
	stashes = stashes[:min(len(stashes), limit-len(names))]
	if err := j.all(ctx, names, stashes); err != nil {
		return nil, err
	}
	if tooMany {
		in.tell(OverLimit, fmt.Sprintf("has more than %d changed branches, tags and stashes, and the rest have not come back", limit))
	} else {
		delete(in.Waiting, whole)
	}
	return now.refs, nil
}

func setOfIDs(lists ...[]string) func(string) bool {
	set := setOf(slices.Concat(lists...))
	return func(id string) bool { return set[id] != "" }
}

// changedRefs has the refs that the agent has changed, with HEAD and its branch first. It withdraws the changes of all others.
func (in *inner) changedRefs(now refs, last bool) []string {
	ours := in.seen.refs
	// A rebase detaches HEAD for a moment, which the person's need not follow.
	passing := !last && in.operation() != ""
	var names []string
	for _, name := range namesOf(in.Base, ours) {
		switch {
		case ours[name] == in.Base[name]:
		case ours[name] == now[name]:
			in.agree(name, now[name])
		case name == head && passing:
		case name != head && (!comesBack(name) || strings.HasPrefix(ours[name], symbolic)):
		case name == head || name == ours.branch():
			names = slices.Insert(names, 0, name)
		default:
			names = append(names, name)
		}
	}
	changed := setOf(names[:min(len(names), in.record.limits.refs)])
	for name := range in.Waiting {
		if changed[name] == "" && name != whole && !isSetting(name) && !isParked(name) {
			delete(in.Waiting, name)
		}
	}
	return names
}

func comesBack(name string) bool {
	return isBranch(name) || strings.HasPrefix(name, tagPrefix) || strings.HasPrefix(name, notePrefix)
}

// agree notes that both sides have a value that came from the person.
func (t *tracked) agree(name, value string) {
	t.Base.set(name, value)
	t.Floor.set(name, value)
}

// park has commits wait at a ref of the run's own. Making that ref is a change like any other.
func (in *inner) park(name, id, summary string) {
	if in.Waiting[name].After == id || in.Done[name].After == id {
		return
	}
	c := Change{Repo: in.Repo, Name: name, State: Ready, After: id, Commit: id, Summary: summary}
	if in.copy.options.Ask {
		c = c.held(Asked, askWords)
	}
	in.Waiting[name] = c
}

const (
	askWords    = "is held by `apply: ask`"
	parkedWords = " set aside"
)
