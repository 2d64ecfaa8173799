package connectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"behest/internal/connector"
	"behest/internal/connector/broker"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/panics"
	"behest/internal/record/act"
	"behest/internal/record/tree"
	"behest/internal/run/folders"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
)

// A runServer is one tree's process of a stdio server that has `cwd: run`. It learns its folder at first use.
type runServer struct {
	builder  *Builder
	name     string
	settings *config.MCP
	options  broker.Options
	// run is the tree's first.
	run     string
	changed func(connector.Change)

	mu      sync.Mutex
	session *broker.Session
	closed  bool
}

func (s *runServer) open(ctx context.Context) (*broker.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the connector is closed")
	}
	if s.session != nil {
		return s.session, nil
	}
	var dir string
	var box *act.Sandbox
	err := s.builder.parts.Ledger.ReadLive(ctx, s.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		dir = run.Dir
		box = run.Sandbox
		return nil
	})
	if err != nil {
		return nil, err
	}
	options, err := s.optionsIn(dir, box)
	if err != nil {
		return nil, err
	}
	s.session = broker.New(options).Open(s.changed)
	return s.session, nil
}

// optionsIn gives those of a server for a task that lies in dir. Its sandbox may be nil.
func (s *runServer) optionsIn(dir string, box *act.Sandbox) (broker.Options, error) {
	options := s.options
	server := *options.Settings.MCP
	options.Settings.MCP = &server
	if len(box.Folders()) == 0 {
		server.Dir = dir
		options.Launch = s.builder.confinement.launcher(s.name, options.Settings)
		return options, nil
	}
	if len(credential.Named(value.Text(options.Settings)))+len(options.Settings.Literals) > 0 {
		return options, fmt.Errorf("the connector %s has a credential and `cwd: run`, so it does not start for a run that has a sandbox: "+
			"the agent could plant a file in that folder to take the credential. Give the connector a fixed `cwd`", s.name)
	}
	server.Dir = ""
	server.Hint = "With `cwd: run` it starts in the run's sandbox, which has no network. " +
		"Install the server first, and name its folder under the task's sandbox.read"
	options.Settings.Enclosed = true
	options.Launch = func(ctx context.Context) (net.Conn, func() error, error) { return s.launchInSandbox(ctx, dir, *box) }
	return options, nil
}

// launchInSandbox starts the broker in a sandbox like the run's, with the same copies, but with no bridge and no kept HOME.
func (s *runServer) launchInSandbox(ctx context.Context, dir string, box act.Sandbox) (net.Conn, func() error, error) {
	ctx, end := context.WithCancel(ctx)
	var mounts []sandbox.Mount
	leave := func() {}
	if len(box.Write) > 0 {
		var err error
		mounts, leave, err = s.copies().Accompany(ctx, s.run, end)
		if err != nil {
			end()
			return nil, nil, err
		}
	}
	conn, wait, err := s.launchWith(ctx, dir, box, mounts)
	ended := make(chan error, 1)
	panics.Go(func() {
		defer close(ended)
		defer end()
		defer leave()
		if err == nil {
			ended <- wait()
		}
	})
	return conn, func() error { return <-ended }, err
}

func (s *runServer) launchWith(ctx context.Context, dir string, box act.Sandbox, mounts []sandbox.Mount) (net.Conn, func() error, error) {
	spec, err := process.Spec(box, s.builder.confinement.realHome, mounts)
	if err != nil {
		return nil, nil, err
	}
	holdsTask := func(folder string) bool { return isWithin(dir, folder) }
	if i := slices.IndexFunc(slices.Concat(box.Write, box.Direct), holdsTask); i >= 0 {
		spec.Dir = slices.Concat(box.Write, box.Direct)[i]
	}
	if spec.Dir == "" && slices.ContainsFunc(box.Read, holdsTask) {
		spec.Dir = dir
	}
	// The broker looks the command up.
	path := cmp.Or(s.settings.Env["PATH"], box.Env["PATH"], sandbox.DefaultPath)
	if program, err := exec.LookPath(s.settings.Command); err == nil {
		path += ":" + showEnvironment(&spec, program, box.Folders())
	}
	spec.Env = map[string]string{"PATH": strings.TrimSuffix(path, ":")}
	return broker.Confined(s.name, spec)(ctx)
}

// showEnvironment adds the virtual environment that a program is in, with its Python, and gives its folder of commands.
// It adds nothing that lies in one of the run's own folders, which the run has as its task says.
func showEnvironment(spec *sandbox.Spec, program string, own []string) (commands string) {
	link := program
	if target, err := filepath.EvalSymlinks(program); err == nil && !exists(filepath.Join(program, "../../pyvenv.cfg")) {
		program = target
	}
	environment := filepath.Join(program, "../..")
	isOwn := func(path string) bool {
		return slices.ContainsFunc(own, func(folder string) bool { return isWithin(path, folder) })
	}
	if !exists(filepath.Join(environment, "pyvenv.cfg")) || isOwn(link) || isOwn(environment) {
		return ""
	}
	paths := []string{filepath.Join(environment, "pyvenv.cfg"), filepath.Join(environment, "bin"), filepath.Join(environment, "lib"), link}
	paths = append(paths, pythonOf(environment)...)
	spec.Read = slices.Concat(spec.Read, slices.DeleteFunc(paths, func(path string) bool { return isOwn(path) || !exists(path) }))
	return filepath.Join(environment, "bin")
}

// pythonOf gives each link on the way to a virtual environment's Python, and its library, unless it is the system's.
func pythonOf(environment string) []string {
	path := filepath.Join(environment, "bin/python")
	python, err := filepath.EvalSymlinks(path)
	if err != nil || isWithin(python, "/usr") {
		return nil
	}
	paths := []string{filepath.Join(python, "../../lib")}
	for !slices.Contains(paths, path) {
		paths = append(paths, path)
		if target, err := os.Readlink(path); err == nil {
			path = constraint.Absolute(filepath.Dir(path), target)
		}
	}
	return paths
}

func (s *runServer) copies() *folders.Keeper { return s.builder.parts.Copies() }

func (s *runServer) Tools(ctx context.Context) (*connector.Listing, error) {
	session, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	return session.Tools(ctx)
}

// Do brings the copies and the real folders together around the call, as nothing else does for a workflow's step.
func (s *runServer) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	session, err := s.open(ctx)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	s.copies().Align(ctx, s.run)
	defer s.copies().Align(ctx, s.run)
	return session.Do(ctx, call)
}

func (s *runServer) Probe(ctx context.Context, ask bool) error {
	session, err := s.open(ctx)
	if err != nil {
		return err
	}
	return session.Probe(ctx, ask)
}

func (s *runServer) Close() error {
	s.mu.Lock()
	s.closed = true
	session := s.session
	s.mu.Unlock()
	if session == nil {
		return nil
	}
	return session.Close()
}

// makeEmptyRepository makes a folder look like a project, for the process that only lists the tools.
// A server for git ends at once in any other.
func makeEmptyRepository(folder string) error {
	git := filepath.Join(folder, ".git")
	if exists(filepath.Join(git, "HEAD")) {
		return nil
	}
	for _, name := range []string{"objects", "refs"} {
		if err := os.MkdirAll(filepath.Join(git, name), 0o700); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(git, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600)
}
