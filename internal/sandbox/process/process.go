// Package process starts an outside agent's process for a run. In a sandbox its one
// way out is a bridge that adds the run's token, so it holds no token to leak. Start at [Agent.Confined].
package process

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/kernel/value"
	"behest/internal/panics"
	"behest/internal/record/act"
	"behest/internal/sandbox"
)

const (
	configFile = "mcp.json"
	// noKey satisfies clients that will not start without one.
	noKey = "behest-adds-the-key"
)

// Agent is a command, and the run that it acts in.
type Agent struct {
	Command      []string
	Run, Purpose string
	// Server is the URL of Behest, and Token the run's.
	Server, Token string
	// Locate, if set, gives the URL for each request of a confined agent, in place of Server.
	Locate  func() (string, error)
	Sandbox act.Sandbox
	// Mounts are the copies of its Write folders, and any kept HOME.
	Mounts []sandbox.Mount
	// Home is hidden from it. Dir is its working folder, if the sandbox has that.
	Home, Dir string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       bool
}

func (a *Agent) locate() (string, error) {
	if a.Locate == nil {
		return a.Server, nil
	}
	return a.Locate()
}

// env tells an agent where Behest is, in the variables that its SDKs read.
func (a *Agent) env(base, proxy, key, config string) map[string]string {
	env := map[string]string{
		"BEHEST_RUN":         a.Run,
		"BEHEST_PURPOSE":     strings.ReplaceAll(a.Purpose, "\x00", ""),
		"BEHEST_MCP_URL":     base + "/mcp",
		"BEHEST_MCP_CONFIG":  config,
		"OPENAI_BASE_URL":    base + "/openai/v1",
		"OPENAI_API_KEY":     key,
		"ANTHROPIC_BASE_URL": base + "/anthropic",
		"ANTHROPIC_API_KEY":  key,
	}
	host, _ := url.Parse(base)
	proxySettings := map[string]string{
		"HTTPS_PROXY": proxy,
		"HTTP_PROXY":  proxy,
		"NO_PROXY":    host.Host + ",localhost," + host.Hostname(),
	}
	for name, setting := range proxySettings {
		env[name] = setting
		env[strings.ToLower(name)] = setting
	}
	maps.Copy(env, a.Sandbox.Env)
	return env
}

func mcpConfig(server map[string]any) []byte {
	server["type"] = "http"
	return []byte(value.Text(map[string]any{"mcpServers": map[string]any{"behest": server}}))
}

// NotStarted is the error of an agent that never ran.
type NotStarted struct{ Err error }

func (e *NotStarted) Error() string { return e.Err.Error() }
func (e *NotStarted) Unwrap() error { return e.Err }

// Confined runs the agent in a sandbox, and gives its exit code.
func (a *Agent) Confined(ctx context.Context) (int, error) {
	spec, err := Spec(a.Sandbox, a.Home, a.Mounts)
	if err != nil {
		return 0, &NotStarted{err}
	}
	socket, stop, err := Listen(newBridge(a.locate, a.Token))
	if err != nil {
		return 0, &NotStarted{err}
	}
	defer stop()
	base := "http://" + sandbox.ForwardAddress
	spec.Command = a.Command
	spec.Socket = socket
	spec.Forward = true
	spec.Files = map[string][]byte{configFile: mcpConfig(map[string]any{"url": base + "/mcp"})}
	spec.Env = a.env(base, base, noKey, path.Join(sandbox.FilesDir, configFile))
	spec.Stdin, spec.Stdout, spec.Stderr = a.Stdin, a.Stdout, a.Stderr
	spec.Terminal = a.Terminal
	spec.Ports = a.Sandbox.Ports
	if showsFolder(spec, a.Dir) {
		spec.Dir = a.Dir
	}
	code, err := sandbox.Run(ctx, spec)
	if err != nil && ctx.Err() == nil && !mayHaveRun(err) {
		return code, &NotStarted{err}
	}
	return code, err
}

// mayHaveRun reports whether an error of [sandbox.Run] is one that can come once the command has started.
func mayHaveRun(err error) bool {
	_, panicked := errors.AsType[*panics.Error](err)
	return panicked || errors.Is(err, sandbox.ErrTotal) || errors.Is(err, sandbox.ErrTime) || errors.Is(err, sandbox.ErrOutput)
}

// Unconfined runs the agent as any other process of this account, with the run's token in its environment.
func (a *Agent) Unconfined(ctx context.Context) (int, error) {
	dir, err := os.MkdirTemp("", "behest-")
	if err != nil {
		return 0, &NotStarted{err}
	}
	defer func() { _ = os.RemoveAll(dir) }()
	config := filepath.Join(dir, configFile)
	server := map[string]any{
		"url":     a.Server + "/mcp",
		"headers": map[string]string{"Authorization": "Bearer " + a.Token},
	}
	if err := os.WriteFile(config, mcpConfig(server), 0o600); err != nil {
		return 0, &NotStarted{err}
	}
	process := exec.CommandContext(ctx, a.Command[0], a.Command[1:]...)
	process.Stdin, process.Stdout, process.Stderr = a.Stdin, a.Stdout, a.Stderr
	process.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BEHEST_TOKEN=") })
	process.Env = append(process.Env, "BEHEST_MCP_TOKEN="+a.Token)
	proxy := strings.Replace(a.Server, "://", "://behest:"+a.Token+"@", 1)
	for name, setting := range a.env(a.Server, proxy, a.Token, config) {
		process.Env = append(process.Env, name+"="+setting)
	}
	err = process.Run()
	if exited, ok := errors.AsType[*exec.ExitError](err); ok {
		return exited.ExitCode(), nil
	}
	if process.ProcessState == nil {
		return 0, &NotStarted{err}
	}
	return 0, nil
}
