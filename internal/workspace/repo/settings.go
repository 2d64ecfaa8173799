package repo

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A setting's value is one of these, and the digest of its text.
const (
	programValue = "program:"
	plainValue   = "file:"
	linkValue    = "link:"
)

// Bounds of what is read as settings.
const (
	maxHooks       = 64
	maxHookBytes   = 16 << 20
	maxSettingText = 256 << 10
)

// hook is a file in .git/hooks. The text of a link is its target.
type hook struct {
	value string
	text  []byte
}

// hooks maps a change's Name to its hook.
type hooks map[string]hook

var hookName = regexp.MustCompile(`^\w[\w.-]{0,99}$`)

// isHook reports whether a file in the folder of hooks is a hook, or may be a helper of one.
func isHook(name string) bool {
	return hookName.MatchString(name) && !strings.HasSuffix(name, ".sample") && !strings.HasPrefix(name, tempPrefix)
}

func readHooks(root *os.Root, gitDir string) hooks {
	found := hooks{}
	folder := filepath.Join(gitDir, "hooks")
	if info, err := root.Lstat(folder); err != nil || !info.IsDir() {
		return found
	}
	names := slices.DeleteFunc(namesIn(root, folder, maxStamped), func(name string) bool { return !isHook(name) })
	slices.Sort(names)
	for _, name := range names[:min(len(names), maxHooks)] {
		if h, err := readHook(root, filepath.Join(folder, name)); err == nil {
			found[hookPrefix+name] = h
		}
	}
	return found
}

func readHook(root *os.Root, name string) (hook, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return hook{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := root.Readlink(name)
		return hook{value: linkValue + digestOf([]byte(target)), text: []byte(target)}, err
	}
	kind := plainValue
	if info.Mode()&0o100 != 0 {
		kind = programValue
	}
	text, _, err := readFile(root, name, maxHookBytes)
	return hook{value: kind + digestOf(text), text: text}, err
}

func realHooks(r *realRepo) hooks {
	root, err := os.OpenRoot(r.common)
	if err != nil {
		return hooks{}
	}
	defer root.Close()
	return readHooks(root, ".")
}

func (h hook) write(root *os.Root, name string) error {
	switch {
	case strings.HasPrefix(h.value, linkValue):
		return root.Symlink(string(h.text), name)
	case strings.HasPrefix(h.value, programValue):
		return root.WriteFile(name, h.text, 0o755)
	default:
		return root.WriteFile(name, h.text, 0o644)
	}
}

func (all hooks) values() map[string]string {
	values := map[string]string{}
	for name, h := range all {
		values[name] = h.value
	}
	return values
}

// collectSettings holds the agent's changes to hooks and to the configuration. No other file of its .git is ever read as one.
func (in *inner) collectSettings() {
	ours := readHooks(in.copy.tree, in.dotGit())
	theirs := realHooks(in.real)
	changed := map[string]bool{}
	for _, name := range namesOf(in.Hooks, ours.values()) {
		if value := ours[name].value; value != in.Hooks[name] && value != theirs[name].value {
			changed[name] = true
			in.holdSetting(name, theirs[name], ours[name], "the hook "+strings.TrimPrefix(name, hookPrefix))
		}
	}
	if edits := configEdits(in.Config, in.seen.config.values()); len(edits) > 0 {
		changed[configName] = true
		keys := slices.Sorted(maps.Keys(edits))
		summary := count(len(keys), "setting") + " of git"
		in.Edits = edits
		in.holdSetting(configName, in.Config.text(keys), edits.text(keys), summary)
	}
	maps.DeleteFunc(in.Waiting, func(name string, _ Change) bool { return isSetting(name) && !changed[name] })
}

func (in *inner) holdSetting(name string, before, after hook, summary string) {
	if old, found := in.Waiting[name]; found && old.After == after.value && (old.Before == before.value || old.State == Declined) {
		return
	}
	c := Change{Repo: in.Repo, Name: name, Before: before.value, After: after.value, Summary: summary}
	c = c.held(Control, "can make git run a program")
	if len(after.text) > maxSettingText {
		c = c.held(OverLimit, fmt.Sprintf("did not come back, since it is larger than %d KiB", maxSettingText>>10))
		c.Unchecked = true
		after.text = nil
	}
	in.Texts[before.value] = before.text
	in.Texts[after.value] = after.text
	in.Waiting[name] = c
}

// configEdits has the agent's values for each key that it has changed, but for bookkeeping. A key that it has removed has none.
func configEdits(given, ours values) values {
	edits := values{}
	for _, all := range []values{given, ours} {
		for key := range all {
			if !slices.Equal(given[key], ours[key]) && bookkeeping[shapeOf(key)] == "" {
				edits[key] = ours[key]
			}
		}
	}
	return edits
}

// text gives the values of some keys as a person reads them.
func (v values) text(keys []string) hook {
	var text []byte
	for _, key := range keys {
		for _, value := range v[key] {
			text = fmt.Appendf(text, "%s = %q\n", key, value)
		}
	}
	return hook{value: plainValue + digestOf(text), text: text}
}

// localConfig gives the real repository's own configuration file, and the values in it.
func (t *tracked) localConfig(ctx context.Context) ([]byte, values, error) {
	content, _, err := readIn(t.real.common, configName, maxHookBytes)
	if err != nil {
		return nil, nil, err
	}
	out, err := t.q.run.git(ctx, string(content), "config", "--file", "-", "--no-includes", "--list", "-z")
	return content, parseConfig(out).values(), err
}

// editConfig gives a configuration file in which each key has its wanted values. Git edits a scratch copy, which keeps the comments.
func (t *tracked) editConfig(ctx context.Context, content []byte, present, wanted values) ([]byte, error) {
	file := filepath.Join(t.dir, "config")
	defer os.Remove(file)
	if err := os.RemoveAll(file + ".lock"); err != nil {
		return nil, err
	}
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if len(present[key]) > 0 {
			if _, err := t.q.run.git(ctx, "", "config", "--file", file, "--unset-all", "--", key); err != nil {
				return nil, err
			}
		}
		for _, value := range wanted[key] {
			if _, err := t.q.run.git(ctx, "", "config", "--file", file, "--add", "--", key, value); err != nil {
				return nil, err
			}
		}
	}
	return os.ReadFile(file)
}

// planConfig makes the step that applies the agent's edits. A key of which the agent saw nothing keeps the person's values too.
func (t *tracked) planConfig(ctx context.Context, c Change) (*step, error) {
	content, present, err := t.localConfig(ctx)
	if err != nil {
		return nil, err
	}
	s := &step{Change: c, Was: values{}}
	wanted := values{}
	for key, ours := range t.Edits {
		s.Was[key] = present[key]
		wanted[key] = ours
		if len(t.Config[key]) == 0 {
			wanted[key] = slices.Concat(present[key], ours)
		}
	}
	s.content, err = t.editConfig(ctx, content, present, wanted)
	s.From = digestOf(content)
	s.To = digestOf(s.content)
	return s, err
}

// planConfigUndo makes the step that puts back the person's values.
func (t *tracked) planConfigUndo(ctx context.Context, c Change) (*step, error) {
	content, present, err := t.localConfig(ctx)
	if err != nil {
		return nil, err
	}
	for key, was := range t.Restore {
		ours := t.Config[key]
		if !slices.Equal(present[key], ours) && !slices.Equal(present[key], slices.Concat(was, ours)) {
			return nil, refusal{Conflict, fmt.Sprintf("has had %q changed since", key)}
		}
	}
	s := &step{Change: c, Undo: true, From: digestOf(content)}
	s.content, err = t.editConfig(ctx, content, present, t.Restore)
	s.To = digestOf(s.content)
	return s, err
}

// planHook makes the step that takes a hook from one value to another.
func (t *tracked) planHook(c Change, from, to string) (*step, error) {
	present := realHooks(t.real)[c.Name]
	unread := present.value == "" && exists(filepath.Join(t.real.common, c.Name))
	if present.value != from || unread {
		return nil, refusal{Conflict, "has been changed by you since"}
	}
	return &step{Change: c, From: from, To: to, content: t.Texts[to]}, nil
}
