package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"behest/bench/figure"
)

// The project has so many files of so many bytes on average, twenty to a folder.
const (
	projectFiles = 20_000
	meanFileSize = 8 << 10
)

// coder runs commands in a large git repository, as a person who has Claude Code.
type coder struct {
	*rig
	project string
	env     []string
	copies  int
}

// folders measures what a copy of a project costs an agent.
func folders(r *rig) ([]figure.Comparison, error) {
	c := &coder{rig: r, project: filepath.Join(r.dir, "code", "project")}
	path := []string{
		filepath.Join(r.root, ".tools", "agents", "node_modules", ".bin"),
		r.tool("srt/node_modules/.bin"),
		r.tool("srt-needs/bin"),
		os.Getenv("PATH"),
	}
	// No model is called, and the address has none.
	c.env = []string{"PATH=" + strings.Join(path, ":"), "ANTHROPIC_API_KEY=not-a-key-at-all", "ANTHROPIC_BASE_URL=http://127.0.0.1:9"}
	if err := c.makeProject(); err != nil {
		return nil, err
	}
	server, err := r.behest("{}")
	if err != nil {
		return nil, err
	}
	c.env = append(c.env, "BEHEST_HOME="+server.home)
	starts, err := c.starts(server)
	if err != nil {
		return nil, err
	}
	working, err := c.working()
	return append(starts, working...), err
}

func (c *coder) makeProject() error {
	random := rand.NewChaCha8([32]byte{})
	sizes := rand.New(random)
	for i := range c.size(projectFiles) {
		content := make([]byte, sizes.IntN(meanFileSize))
		_, _ = random.Read(content) // It never fails.
		path := filepath.Join(c.project, fmt.Sprint("part", i/500), fmt.Sprint("package", i/20), fmt.Sprint("file", i, ".txt"))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, fmt.Appendf(nil, "%x", content), 0o644); err != nil {
			return err
		}
	}
	const commit = "git init -q -b main && git config user.name A && git config user.email a@example.com && git config gc.auto 0 && " +
		"git add . && git commit -qm all && git gc -q && sleep 1 && git status -s && sync"
	_, err := c.firstLine("sh", "-c", commit+" && echo")
	return err
}

func (c *coder) inProject(line ...string) *exec.Cmd {
	command := c.command(c.env, append([]string{"env"}, line...)...)
	command.Dir = c.project
	return command
}

func (c *coder) program() string { return filepath.Join(c.root, "behest") }

// firstLine runs a command to its end, and gives the milliseconds to the first line of its output.
func (c *coder) firstLine(line ...string) (float64, error) {
	var said bytes.Buffer
	command := c.inProject(line...)
	command.Stderr = &said
	out, err := command.StdoutPipe()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := command.Start(); err != nil {
		return 0, err
	}
	_, readErr := bufio.NewReader(out).ReadString('\n')
	took := milliseconds(began)
	_, _ = io.Copy(io.Discard, out)
	if err := errors.Join(readErr, command.Wait()); err != nil {
		return 0, fmt.Errorf("%v: %w: %s", line, err, said.String())
	}
	return took, nil
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

// start is a round of [coder.firstLine], on a disk that has nothing left to write.
func (c *coder) start(line func() ([]string, error)) roundFunc {
	return func() (float64, int, error) {
		words, err := line()
		if err != nil {
			return 0, 0, err
		}
		if err := c.command(nil, "sync").Run(); err != nil {
			return 0, 0, err
		}
		took, err := c.firstLine(words...)
		return took, 1, err
	}
}

func always(line ...string) func() ([]string, error) {
	return func() ([]string, error) { return line, nil }
}

func (c *coder) starts(server *behest) ([]figure.Comparison, error) {
	agent := []string{c.program(), "claude", "--version"}
	first := ours("First start", server.pid, c.start(func() ([]string, error) {
		// Moved, not removed: ext4 passes over inodes that were freed lately, which slows whatever makes files next.
		err := os.Rename(filepath.Join(server.home, "folders", "slots"), c.newCopy())
		if errors.Is(err, os.ErrNotExist) {
			err = nil
		}
		return agent, err
	}))
	plainCopy := ours("cp -a", 0, c.start(func() ([]string, error) {
		return []string{"sh", "-c", `cp -a . "$0" && echo`, c.newCopy()}, nil
	}))
	if err := c.interleave(first, plainCopy); err != nil {
		return nil, err
	}

	later := ours("Later start", server.pid, c.start(always(agent...)))
	whole := ours("Later start and exit", server.pid, c.start(always("sh", "-c", `"$0" claude --version >&2 && echo`, c.program())))
	bare := ours("The bare agent", 0, c.start(always("claude", "--version")))
	runtime := c.peer("sandbox-runtime", func(s *side) error {
		settings := filepath.Join(c.dir, "srt.json")
		s.round = c.start(always("srt", "--settings", settings, "-c", "claude --version"))
		const text = `{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`
		return os.WriteFile(settings, []byte(text), 0o600)
	})
	if err := c.interleave(later, whole, bare, runtime); err != nil {
		return nil, err
	}
	withinASecond := figure.Target{Kind: figure.Excess, Bound: 1000}
	return []figure.Comparison{
		{Measure: "A first start", Unit: "ms", Ours: first.Series, Beside: plainCopy.Series, Target: figure.AtMost(2)},
		{Measure: "A later start", Unit: "ms", Ours: later.Series, Beside: bare.Series, Target: withinASecond},
		{Measure: "A later start", Unit: "ms", Ours: later.Series, Beside: runtime.Series},
		{Measure: "A later start, and its exit", Unit: "ms", Ours: whole.Series, Beside: bare.Series},
	}, nil
}

func (c *coder) newCopy() string {
	c.copies++
	return filepath.Join(c.dir, fmt.Sprint("copy-", c.copies))
}

// shell is a bash in the project that takes one line at a time.
type shell struct {
	in  io.WriteCloser
	out *bufio.Reader
}

func (c *coder) shell(before ...string) (*shell, error) {
	command := c.inProject(append(before, "bash")...)
	in, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	c.undo = append(c.undo, func() {
		in.Close()
		_ = command.Wait()
	})
	return &shell{in, bufio.NewReader(out)}, nil
}

// do runs a line, and fails if that does.
func (s *shell) do(line string) error {
	if _, err := fmt.Fprintln(s.in, line, "; echo $?"); err != nil {
		return err
	}
	code, err := s.out.ReadString('\n')
	if err == nil && code != "0\n" {
		return fmt.Errorf("%s gave %q", line, code)
	}
	return err
}

func (c *coder) working() ([]figure.Comparison, error) {
	task := filepath.Join(c.dir, "task.yaml")
	if err := os.WriteFile(task, fmt.Appendf(nil, "purpose: Work\nsandbox: {write: [%q]}", c.project), 0o600); err != nil {
		return nil, err
	}
	inside, err := c.shell(c.program(), "run", task, "--")
	if err != nil {
		return nil, err
	}
	outside, err := c.shell()
	if err != nil {
		return nil, err
	}
	// It prints nothing while the project is as it was committed.
	const status = "git status --short"
	statusInside := ours("Inside", 0, timed(9, func() error { return inside.do(status) }))
	statusOutside := ours("Outside", 0, timed(9, func() error { return outside.do(status) }))
	if err := c.interleave(statusInside, statusOutside); err != nil {
		return nil, err
	}

	edits := 0
	edit := ours("An edit", 0, timed(1, func() error {
		edits++
		const name = "part0/package0/file0.txt"
		text := strconv.Itoa(edits)
		if err := inside.do("printf " + text + " >" + name); err != nil {
			return err
		}
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			if content, _ := os.ReadFile(filepath.Join(c.project, name)); string(content) == text {
				return nil
			}
		}
		return errors.New("the edit never came")
	}))
	if err := c.interleave(edit); err != nil {
		return nil, err
	}
	return []figure.Comparison{
		{Measure: "An edit reaches the real folder", Unit: "ms", Ours: edit.Series, Target: figure.Under(2000)},
		{Measure: "`git status`", Unit: "ms", Ours: statusInside.Series, Beside: statusOutside.Series, Target: figure.AtMost(1.2)},
	}, nil
}
