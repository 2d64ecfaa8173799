package repo

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"
)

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
