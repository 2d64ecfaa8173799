package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

// recover completes or drops a step that was interrupted.
func (t *tracked) recover(ctx context.Context) error {
	if t.Step == nil {
		return nil
	}
	_, err := t.settle(ctx)
	return err
}

// settle reports whether the stored step has taken place.
func (t *tracked) settle(ctx context.Context) (bool, error) {
	s := t.Step
	running, err := t.waitForScript()
	if err != nil {
		return false, err
	}
	running.Close()
	if err := t.unlock(ctx, s); err != nil {
		return false, err
	}
	done, err := t.happened(ctx, s)
	if err != nil {
		return false, err
	}
	if !done {
		t.Step = nil
		return false, t.save()
	}
	if err := t.restage(ctx, s); err != nil {
		return false, err
	}
	return true, t.finish(ctx, s)
}

func (t *tracked) happened(ctx context.Context, s *step) (bool, error) {
	name := s.Change.Name
	if name == configName {
		content, _, err := readIn(t.real.common, configName, maxHookBytes)
		return digestOf(content) == s.To, err
	}
	if s.Change.IsSetting() {
		return realHooks(t.real)[name].value == s.To, nil
	}
	now, err := t.real.list(ctx)
	if err != nil {
		return false, err
	}
	// The index is brought along only if the person is still where the step led.
	if name != head && name != now.refs.branch() {
		s.Updates = nil
	}
	return now.refs[name] == s.To, nil
}

// restage brings the index along with a ref that has moved.
func (t *tracked) restage(ctx context.Context, s *step) error {
	if len(s.Updates) == 0 {
		return nil
	}
	x, sum, err := t.q.readIndex(ctx)
	if err != nil {
		return err
	}
	s.content = nil
	s.head = ""
	s.stage(x, sum)
	return t.execute(ctx, s, s.To)
}

// unlock removes the locks of a script that was killed. One of git's own is the script's if it dates from the step, holds nothing
// but the step's value, and is still there after longer than git keeps one.
func (t *tracked) unlock(ctx context.Context, s *step) error {
	ours := func(path string) bool {
		info, err := os.Lstat(path)
		if err != nil || info.ModTime().Before(s.Started.Add(-time.Second)) || info.ModTime().After(s.Started.Add(stepTime)) {
			return false
		}
		return strings.HasSuffix(path, ".new") || strings.HasPrefix(s.To, firstLine(filepath.Dir(path), filepath.Base(path)))
	}
	var stale []string
	for _, dir := range namesOf(setOf([]string{t.real.gitDir, t.real.common})) {
		names := []string{s.Change.Name + ".lock", "packed-refs.lock", "packed-refs.new", "reftable/tables.list.lock"}
		if dir == t.real.gitDir {
			names = append(names, "HEAD.lock")
		}
		for _, name := range names {
			if path := filepath.Join(dir, name); !s.Change.IsSetting() && ours(path) {
				stale = append(stale, path)
			}
		}
	}
	if len(stale) > 0 {
		time.Sleep(busyPause)
	}
	file, temp := t.files(s)
	_, err := t.real.run.with("file="+file, "temp="+temp).script(ctx, "", release+`release; rm -f -- "$@"`, stale...)
	return err
}

// finish enters a step that has taken place.
func (t *tracked) finish(ctx context.Context, s *step) error {
	t.Step = nil
	if s.Undo {
		t.finishUndo(s)
		return t.save()
	}
	c := s.Change
	delete(t.Waiting, c.Name)
	given := map[string]staged{}
	for path, u := range s.Updates {
		given[path] = u.Now
		if _, kept := t.Replaced[path]; !kept && u.Was != u.Committed {
			t.Replaced[path] = replacement{Staged: u.Was, Committed: u.Committed}
		}
	}
	switch {
	case c.Name == configName:
		c = t.finishConfig(s)
	case c.IsSetting():
		refs(t.Hooks).set(c.Name, c.After)
	case isParked(c.Name):
		c.Before = ""
	default:
		if s.From != c.Before {
			t.Floor.set(c.Name, s.From)
		}
		c.Before = s.From
		t.Base.set(c.Name, c.After)
	}
	if s.From != s.To {
		t.enter(ctx, c)
	}
	return errors.Join(t.give(given), t.save())
}

// enter joins an applied change to the last one of its name, if it follows on from that.
func (t *tracked) enter(ctx context.Context, c Change) {
	if last := t.Done[c.Name]; last.State == Applied && last.After == c.Before && c.Name != configName {
		c.Before = last.Before
		if summary, err := t.summary(ctx, c); err == nil && !c.IsSetting() && !isParked(c.Name) {
			c.Summary = summary
		}
	}
	t.Done[c.Name] = Change{Repo: c.Repo, Name: c.Name, State: Applied, Before: c.Before, After: c.After, Commit: c.Commit, Summary: c.Summary}
	if c.Before == c.After {
		delete(t.Done, c.Name)
	}
}

// finishConfig gives a change that covers all keys that the run has set.
func (t *tracked) finishConfig(s *step) Change {
	for key, was := range s.Was {
		if _, kept := t.Restore[key]; !kept {
			t.Restore[key] = was
		}
		t.Config[key] = t.Edits[key]
	}
	c := s.Change
	if last := t.Done[configName]; last.State == Applied {
		after := t.Config.text(slices.Sorted(maps.Keys(t.Restore)))
		t.Texts[after.value] = after.text
		c.Before = last.Before
		c.After = after.value
		c.Summary = count(len(t.Restore), "setting") + " of git"
	}
	return c
}

func (t *tracked) finishUndo(s *step) {
	c := s.Change
	c.State = Undone
	t.Done[c.Name] = c
	if c.Name == configName {
		clear(t.Restore)
	}
	for path, u := range s.Updates {
		if t.Replaced[path].Staged == u.Now {
			delete(t.Replaced, path)
		}
	}
}
