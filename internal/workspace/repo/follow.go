package repo

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"strings"
	"time"

	"behest/internal/sandbox"
)

// followScript changes the inner repository through git, which takes the locks that the agent's git takes.
// $1 is the commit that the agent was seen on, and $2 its HEAD's new value, if any.
const followScript = `set -e
cd "$GIT_WORK_TREE"; in=` + sandbox.FilesDir + `
[ "$(git rev-parse -q --verify HEAD || :)" = "$1" ]
if [ -s $in/index ]; then git update-index -z --index-info <$in/index; fi
if [ -s $in/sparse ]; then git update-index --skip-worktree -z --stdin <$in/sparse; fi
git update-ref --no-deref --stdin <$in/deletions
git update-ref -m "behest: moved outside" --no-deref --stdin <$in/updates
case $2 in
"") ;;
"ref: "*) git symbolic-ref -m "behest: moved outside" HEAD "${2#ref: }" ;;
*) git update-ref -m "behest: moved outside" --no-deref HEAD "$2" ;;
esac
`

// follow brings the person's commits, switches and staging to the inner repository, where the agent has not changed the same.
func (in *inner) follow(ctx context.Context, theirs refs) error {
	ours := in.seen.refs
	moves := in.refsToFollow(theirs)
	next := maps.Clone(ours)
	for name, value := range moves {
		next.set(name, value)
	}
	files := map[string][]byte{"index": nil, "sparse": nil, "deletions": nil, "updates": nil}
	var agreed map[string]staged
	// What the person has staged means nothing on top of another commit.
	if next.checkedOut() == theirs.checkedOut() && in.operation() == "" {
		var err error
		agreed, err = in.stagingToFollow(ctx, files)
		if err != nil {
			return err
		}
	}
	none := strings.Repeat("0", 2*in.real.format().size())
	for name, value := range moves {
		switch {
		case name == head:
		case value == "":
			files["deletions"] = append(files["deletions"], "delete "+name+" "+ours[name]+"\n"...)
		default:
			files["updates"] = append(files["updates"], "update "+name+" "+value+" "+cmp.Or(ours[name], none)+"\n"...)
		}
	}
	if len(moves) > 0 || len(files["index"]) > 0 {
		spec := in.spec(followScript, true, ours.checkedOut(), moves[head])
		spec.Files = files
		if err := in.change(ctx, spec, moves); err != nil {
			return err
		}
	}
	for name, value := range moves {
		in.agree(name, value)
	}
	return in.give(agreed)
}

// change runs git where it can write in the inner repository, having noted the locks that it would leave if it were killed.
func (in *inner) change(ctx context.Context, spec sandbox.Spec, moves refs) error {
	in.seen = nil
	in.Following = time.Now()
	in.Locks = []string{"index.lock", "HEAD.lock", "packed-refs.lock", "packed-refs.new"}
	for name := range moves {
		in.Locks = append(in.Locks, name+".lock")
	}
	if err := in.save(); err != nil {
		return err
	}
	err := confined(ctx, spec, nil, io.Discard)
	if err == nil || errors.Is(err, errGit) {
		in.Locks = nil
	}
	return err
}

// unlock removes the locks of a change that was killed: those that date from it, and that the agent's git does not let go of.
func (in *inner) unlock() {
	if len(in.Locks) == 0 {
		return
	}
	time.Sleep(busyPause)
	const slack = 2 * time.Second
	for _, name := range in.Locks {
		name = in.dotGit() + "/" + name
		if info, err := in.copy.tree.Lstat(name); err == nil && info.ModTime().Sub(in.Following).Abs() < slack {
			// One that stays is the agent's to remove, and git tells it so.
			_ = in.copy.tree.Remove(name)
		}
	}
	in.Locks = nil
}

// refsToFollow has the new value of each ref that only the person has changed.
func (in *inner) refsToFollow(theirs refs) refs {
	ours := in.seen.refs
	moves := refs{}
	for _, name := range namesOf(in.Base, theirs) {
		plain := name == head || !strings.HasPrefix(theirs[name], symbolic) && !strings.HasPrefix(ours[name], symbolic)
		if plain && theirs[name] != in.Base[name] && ours[name] == in.Base[name] && !isParked(name) && name != stashRef {
			moves[name] = theirs[name]
		}
	}
	// HEAD does not leave commits that have yet to come back, nor go to a branch that differs on the two sides.
	target := theirs.branch()
	_, targetMoves := moves[target]
	busy := in.operation() != ""
	if busy || ours.checkedOut() != in.Base.checkedOut() || !targetMoves && ours[target] != theirs[target] {
		delete(moves, head)
	}
	// The files in the copy follow the person's HEAD, so the agent's branch does not move apart from that.
	if moves[head] == "" && (busy || ours[head] != theirs[head]) {
		delete(moves, ours.branch())
	}
	return moves
}

// stagingToFollow puts in files what git must stage, and gives all that both sides will then agree on.
func (in *inner) stagingToFollow(ctx context.Context, files map[string][]byte) (map[string]staged, error) {
	theirs, _, err := in.q.readIndex(ctx)
	if err != nil {
		return nil, err
	}
	last, err := in.given()
	if err != nil {
		return nil, err
	}
	given := last.contents()
	changed := differences(given, theirs.contents())
	if len(changed) == 0 {
		return nil, nil
	}
	ours, err := in.contents(ctx, changed)
	if err != nil {
		return nil, err
	}
	removal := "0 " + strings.Repeat("0", 2*in.real.format().size())
	for path, content := range changed {
		switch ours[path] {
		case content:
		case given[path]:
			files["index"] = append(files["index"], removal+"\t"+path+"\x00"...)
			for line := range strings.Lines(string(content)) {
				files["index"] = append(files["index"], strings.TrimSuffix(line, "\n")+"\t"+path+"\x00"...)
			}
		default:
			delete(changed, path)
		}
	}
	for _, e := range theirs.entries {
		if e.more&flagSkipWorktree != 0 && changed[e.path] != "" {
			files["sparse"] = append(files["sparse"], e.path+"\x00"...)
		}
	}
	return changed, nil
}

// differences has what after holds at each path where that is not what before holds.
func differences(before, after map[string]staged) map[string]staged {
	changed := map[string]staged{}
	for path, content := range after {
		if before[path] != content {
			changed[path] = content
		}
	}
	for path := range before {
		if after[path] == "" {
			changed[path] = ""
		}
	}
	return changed
}
