package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/sandbox"
)

// Bounds of one git command.
const (
	commandTime = 5 * time.Minute
	maxOutput   = 256 << 20
	maxMessage  = 2 << 10
)

// inert makes git start no hook, monitor, pager, transport or collection, whatever its configuration says, and ignore replacements.
var inert = map[string]string{
	"GIT_CONFIG_COUNT": "4",
	"GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": os.DevNull,
	// Before 2.36, "false" would be the name of a program.
	"GIT_CONFIG_KEY_1": "core.fsmonitor", "GIT_CONFIG_VALUE_1": "",
	"GIT_CONFIG_KEY_2": "gc.auto", "GIT_CONFIG_VALUE_2": "0",
	"GIT_CONFIG_KEY_3": "maintenance.auto", "GIT_CONFIG_VALUE_3": "false",

	"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": "/dev/null/none",
	"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_PAGER": "cat", "LC_ALL": "C", "PATH": sandbox.DefaultPath,
}

// systemGit gives the git that a sandbox has too, or "" if there is none.
func systemGit() string {
	for _, dir := range filepath.SplitList(sandbox.DefaultPath) {
		if program, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			return program
		}
	}
	return ""
}

// A runner starts git on the host, in one repository.
type runner struct {
	dir string
	env []string
	as  owner
}

func newRunner(gitDir string, as owner, env ...string) runner {
	for name, value := range inert {
		env = append(env, name+"="+value)
	}
	return runner{dir: gitDir, as: as, env: append(env, "GIT_DIR="+gitDir)}
}

func (r runner) with(env ...string) runner {
	r.env = slices.Concat(r.env, env)
	return r
}

func (r runner) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.dir
	cmd.Env = r.env
	cmd.WaitDelay = time.Second
	r.as.start(cmd)
	return cmd
}

// stream runs a program to its end. Its error has what the program said.
func (r runner) stream(ctx context.Context, in io.Reader, out io.Writer, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	var said message
	cmd := r.command(ctx, program, args...)
	cmd.Stdin = in
	cmd.Stdout = out
	cmd.Stderr = &said
	err := cmd.Run()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("git failed: %s (%w)", said, err)
	}
	return nil
}

func (r runner) output(ctx context.Context, input, program string, args ...string) (string, error) {
	var out bounded
	err := r.stream(ctx, strings.NewReader(input), &out, program, args...)
	return out.text.String(), err
}

func (r runner) git(ctx context.Context, input string, args ...string) (string, error) {
	return r.output(ctx, input, systemGit(), args...)
}

const shell = "/bin/sh"

func (r runner) script(ctx context.Context, input, script string, args ...string) (string, error) {
	return r.output(ctx, input, shell, append([]string{"-c", script, "sh"}, args...)...)
}

// bounded keeps up to maxOutput bytes, and then fails.
type bounded struct{ text strings.Builder }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		return 0, errors.New("git printed too much")
	}
	return b.text.Write(p)
}

// message keeps the start of what a program says.
type message []byte

func (m *message) Write(p []byte) (int, error) {
	*m = append(*m, p[:min(len(p), maxMessage-len(*m))]...)
	return len(p), nil
}

// String is the first line, quoted, since an agent may have written it.
func (m message) String() string {
	line, _, _ := bytes.Cut(bytes.TrimSpace(m), []byte("\n"))
	return strconv.Quote(string(line[:min(len(line), 300)]))
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// keyOf gives a file name that stands for a path.
func keyOf(path string) string { return digestOf([]byte(path))[:16] }

// splitZ splits what git prints under -z.
func splitZ(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return strconv.Itoa(n) + " " + thing + "s"
}
