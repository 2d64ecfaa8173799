package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// A step is one change to the real repository. It is stored before it begins, and is taken by a script that runs as the owner and
// outlives the server. If that is killed too, recover removes its locks, and completes the step if its ref has moved.
type step struct {
	Change Change
	Undo   bool
	// From and To are the values of the ref or the hook, or the digests of the configuration file.
	From, To string
	// Updates are to the index, and Was has the person's values of the keys that the step sets.
	Updates map[string]update
	Was     values
	Started time.Time
	// First says that the step gives the branch that is checked out its first commit.
	First bool

	// head and commit are the value of HEAD and its commit, as the plan found them.
	head, commit string
	// content is the new index, configuration or hook. indexSum is the digest of the index that it replaces.
	content  []byte
	indexSum string
}

// update is a change to one path of the index. Committed is what HEAD has there before the step.
type update struct{ Committed, Was, Now staged }

// stage makes the updates in x where it still has what they replace, and takes the result as the step's new index.
func (s *step) stage(x *index, sum string) {
	present := x.contents()
	updates := map[string]staged{}
	for path, u := range s.Updates {
		if present[path] == u.Was && u.Was != u.Now {
			updates[path] = u.Now
		}
	}
	if len(updates) > 0 {
		x.set(updates)
		s.content = x.bytes()
		s.indexSum = sum
	}
}

// The scripts exit with codeBusy if another git has a lock or has changed what the plan was made from.
const (
	codeBusy     = 75
	busyAttempts = 8
	busyPause    = 250 * time.Millisecond
	stepTime     = time.Minute
)

// release removes $temp, and the lock on $file if that is the same file, which proves whose it is.
const release = `release() { if [ "$file.lock" -ef "$temp" ]; then rm -f "$file.lock"; fi; rm -f "$temp"; }
`

// lock takes git's lock on $file, with standard input as its next content, if the file's digest is still $sum.
const lock = release + `lock() {
	trap release EXIT; trap 'exit 1' HUP INT TERM
	rm -f "$temp"; cat >"$temp"
	if [ -e "$file" ]; then chmod --reference="$file" "$temp"; fi
	sync "$temp"
	ln "$temp" "$file.lock" || exit 75
	if [ -e "$file" ]; then [ "$(sha256sum <"$file")" = "$sum  -" ] || exit 75; else [ -z "$sum" ] || exit 75; fi
}
`

const refScript = lock + `set -e
if [ -n "$file" ]; then lock; fi
if [ -n "$head" ]; then
	[ "$(git symbolic-ref -q HEAD || git rev-parse --verify HEAD)" = "${head#ref: }" ] || exit 75
	[ "$(git rev-parse -q --verify HEAD || :)" = "$commit" ] || exit 75
fi
case $to in
"$from") ;;
"") git update-ref -m "$why" --no-deref -d "$name" "$from" ;;
"ref: "*) git symbolic-ref -m "$why" HEAD "${to#ref: }" ;;
*)	if [ "$name" = HEAD ]; then from=$commit; fi
	git update-ref -m "$why" --no-deref "$name" "$to" "$from" ;;
esac
if [ -n "$file" ]; then mv -f "$file.lock" "$file"; fi
`

const configScript = lock + `set -e
lock
mv -f "$file.lock" "$file"
`

const hookScript = release + `set -e
trap release EXIT
mkdir -p "${file%/*}"; rm -f "$temp"
case $to in
"") rm -f "$file"; exit ;;
link:*) ln -s -- "$(cat)" "$temp" ;;
program:*) cat >"$temp"; chmod 755 "$temp" ;;
*) cat >"$temp" ;;
esac
mv -fT "$temp" "$file"
`

// attempt plans a step and takes it. While the person's git is at work, it plans again a few times.
func (t *tracked) attempt(ctx context.Context, plan func() (*step, error)) error {
	for range busyAttempts {
		s, err := plan()
		if err != nil {
			return err
		}
		err = t.take(ctx, s)
		var exit *exec.ExitError
		if !errors.As(err, &exit) || exit.ExitCode() != codeBusy {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(busyPause):
		}
	}
	return refusal{InUse, "could not be changed, since another git has its lock"}
}

func (t *tracked) take(ctx context.Context, s *step) error {
	if s.From == s.To {
		return t.finish(ctx, s)
	}
	s.Started = time.Now()
	t.Step = s
	if err := t.save(); err != nil {
		t.Step = nil
		return err
	}
	// A step that has begun is not cut short.
	ctx = context.WithoutCancel(ctx)
	err := t.execute(ctx, s, s.From)
	var exit *exec.ExitError
	switch {
	case err == nil:
		return t.finish(ctx, s)
	case errors.As(err, &exit) && exit.ExitCode() == codeBusy:
		t.Step = nil
		return cmp.Or(t.save(), err)
	}
	if errors.As(err, &exit) && exit.Exited() && exit.ExitCode() <= 128 {
		// Nothing was killed, so any lock that is there is somebody else's.
		s.Started = time.Time{}
	}
	done, recoverErr := t.settle(ctx)
	if done || recoverErr != nil {
		return recoverErr
	}
	return err
}

const tempPrefix = "behest."

// files gives the file that a step replaces, and the name under which its next content is written.
func (t *tracked) files(s *step) (file, temp string) {
	file = filepath.Join(t.real.gitDir, "index")
	if s.Change.IsSetting() {
		file = filepath.Join(t.real.common, s.Change.Name)
	}
	return file, filepath.Join(filepath.Dir(file), tempPrefix+keyOf(t.dir))
}

// scriptRunner has the variables that tell a script what to do.
func (t *tracked) scriptRunner(s *step, from string) runner {
	file, temp := t.files(s)
	sum := s.indexSum
	if s.Change.IsSetting() {
		sum = s.From
	} else if s.content == nil {
		file = ""
	}
	why := "behest: " + s.Change.Summary
	if s.Undo {
		why = "behest: undo"
	}
	return t.real.run.with("file="+file, "temp="+temp, "sum="+sum, "head="+s.head, "commit="+s.commit,
		"name="+s.Change.Name, "from="+from, "to="+s.To, "why="+why)
}

func (s *step) script() string {
	switch {
	case s.Change.Name == configName:
		return configScript
	case s.Change.IsSetting():
		return hookScript
	default:
		return refScript
	}
}

// execute runs a step's script. It gets files and no pipes, so that it comes to its end if the server does not.
func (t *tracked) execute(ctx context.Context, s *step, from string) error {
	input, err := t.q.scratch(s.content)
	if err != nil {
		return err
	}
	defer input.Close()
	output, err := t.q.scratch(nil)
	if err != nil {
		return err
	}
	defer output.Close()
	running, err := t.waitForScript()
	if err != nil {
		return err
	}
	defer running.Close()

	ctx, cancel := context.WithTimeout(ctx, stepTime)
	defer cancel()
	cmd := t.scriptRunner(s, from).command(ctx, shell, "-c", s.script())
	cmd.Stdin = input
	cmd.Stderr = output
	cmd.ExtraFiles = []*os.File{running}
	if err := cmd.Run(); err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(output, 0, maxMessage))
		return fmt.Errorf("git failed: %s (%w)", message(said), err)
	}
	return nil
}

// waitForScript returns once no script of an earlier server is running. A script that is given the file is waited for in turn.
func (t *tracked) waitForScript() (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(t.dir, "running"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockFile(f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
