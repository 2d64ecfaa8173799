package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"behest/internal/sandbox"
)

// mountDir is where a sandbox has what git needs beside the copy. No sandbox can write in it.
const mountDir = "/run/behest-git"

// inner is the agent's repository.
type inner struct {
	*tracked
	copy    *Copy
	control []string
	// seen is what it last claimed to have. The stamps are from just before both sides were last read.
	seen                  *view
	innerStamp, realStamp stamp
	// failures counts the Syncs in a row that failed, for as long as another is due.
	failures atomic.Int32
}

// view is what an inner repository claims to have.
type view struct {
	listing
	config config
}

func (in *inner) dotGit() string { return join(in.Repo, ".git") }

func (in *inner) objectsMount() sandbox.Mount {
	return sandbox.Mount{Source: in.real.objects(), Target: filepath.Join(mountDir, keyOf(in.real.objects()))}
}

// operation gives the git command that the agent has left unfinished, or "".
func (in *inner) operation() string {
	for _, op := range operations {
		if _, err := in.copy.tree.Lstat(in.dotGit() + "/" + op[0]); err == nil {
			return op[1]
		}
	}
	return ""
}

// spec is a sandbox for a script in the inner repository. Whatever the agent has made git start there has no more than the agent.
func (in *inner) spec(script string, writable bool, args ...string) sandbox.Spec {
	o := in.copy.options
	work := filepath.Join(o.Target, in.Repo)
	env := maps.Clone(inert)
	env["GIT_DIR"] = filepath.Join(work, ".git")
	env["GIT_WORK_TREE"] = work
	return sandbox.Spec{
		Command: append([]string{shell, "-c", script, "sh"}, args...),
		Dir:     work,
		Env:     env,
		Mounts:  []sandbox.Mount{{Source: o.Tree, Target: o.Target, Writable: writable}, in.objectsMount()},
		Limits:  sandbox.Limits{Time: lookTime, Output: maxOutput, Memory: sandboxMemory, Disk: sandboxDisk},
	}
}

// Bounds of git in a sandbox. A command that moves objects has commandTime.
const (
	lookTime      = commandTime / 10
	sandboxMemory = 4 << 30
	sandboxDisk   = 1 << 30
)

// errGit says that git came to its end, and failed.
var errGit = errors.New("git failed")

func confined(ctx context.Context, spec sandbox.Spec, in io.Reader, out io.Writer) error {
	var said message
	spec.Stdin = in
	spec.Stdout = out
	spec.Stderr = &said
	code, err := sandbox.Run(ctx, spec)
	if err == nil && code != 0 {
		return fmt.Errorf("%w: %s", errGit, said)
	}
	return err
}

// look asks the inner repository for its refs and its configuration.
func (in *inner) look(ctx context.Context) (*view, error) {
	const script = listRefs + `printf '\0'; git config --file "$GIT_DIR/config" --no-includes --list -z | head -c 1048576`
	var out strings.Builder
	if err := confined(ctx, in.spec(script, false), nil, &out); err != nil {
		return nil, err
	}
	listed, settings, _ := strings.Cut(out.String(), "\x00")
	l, err := parseRefs(listed, 2*in.real.format().size())
	return &view{listing: l, config: parseConfig(settings)}, err
}

// contents asks the inner repository what it has staged at some paths.
func (in *inner) contents(ctx context.Context, wanted map[string]staged) (map[string]staged, error) {
	var out strings.Builder
	if err := confined(ctx, in.spec("git ls-files --stage -z", false), nil, &out); err != nil {
		return nil, err
	}
	contents := map[string]staged{}
	for line := range strings.SplitSeq(out.String(), "\x00") {
		content, path, _ := strings.Cut(line, "\t")
		if _, found := wanted[path]; found && len(contents[path]) < maxMessage {
			contents[path] += staged(content + "\n")
		}
	}
	return contents, nil
}

var errPackLimit = errors.New("the run's commits are past their limit")

// receive brings the objects of the wanted ids into the quarantine, if all of them are sound and complete.
func (in *inner) receive(ctx context.Context, wanted, known []string) error {
	limit := in.record.limits.packBytes
	used, err := in.q.size()
	if err != nil {
		return err
	}
	tooLarge := fmt.Errorf("%w of %s", errPackLimit, humanize.IBytes(uint64(limit)))
	if used >= limit {
		return tooLarge
	}
	pack, err := in.q.scratch(nil)
	if err != nil {
		return err
	}
	defer pack.Close()
	const script = `git rev-list --objects --ignore-missing --stdin -- >/tmp/objects && git pack-objects --stdout -q </tmp/objects`
	spec := in.spec(script, false)
	spec.Time = commandTime
	spec.Output = limit - used
	err = confined(ctx, spec, strings.NewReader(revisions(wanted, known)), pack)
	if errors.Is(err, sandbox.ErrOutput) {
		return tooLarge
	}
	if err != nil {
		return err
	}
	filled, err := rewindPack(pack)
	if err != nil || !filled {
		return err
	}
	return confined(ctx, in.checkSpec(), pack, io.Discard)
}

// checkSpec is a sandbox that checks a pack into the quarantine. It has nothing else of the agent's, and can write only objects.
func (in *inner) checkSpec() sandbox.Spec {
	const dir = mountDir + "/quarantine"
	objects := in.objectsMount()
	env := maps.Clone(inert)
	env["GIT_DIR"] = dir
	env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = objects.Target
	packs := sandbox.Mount{Source: filepath.Join(in.q.dir, "objects", "pack"), Target: dir + "/objects/pack", Writable: true}
	return sandbox.Spec{
		Command: []string{"git", "index-pack", "--stdin", "--strict"},
		Env:     env,
		Mounts:  []sandbox.Mount{{Source: in.q.dir, Target: dir}, packs, objects},
		Limits:  sandbox.Limits{Time: commandTime, Output: maxSmallFile, Memory: sandboxMemory, Disk: 2 * MaxPackBytes},
	}
}
