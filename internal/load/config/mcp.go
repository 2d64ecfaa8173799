package config

import (
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

// MCP says how to reach an MCP server: by Command, or by URL. Any value but the
// command and its folder may hold credential://NAME.
//
// A digest of its JSON is stored with the server's list of tools, so a new field must be omitted when it is unset.
type MCP struct {
	Command string `json:"Command"`
	// Dir is the cwd that is written. With none it is the file's own folder, or empty if there is a Sandbox.
	Dir string `json:"Dir"`
	// DirGiven means that cwd is written.
	DirGiven bool              `json:"-"`
	Args     []string          `json:"Args"`
	Env      map[string]string `json:"Env"`
	URL      string            `json:"URL"`
	Headers  map[string]string `json:"Headers"`
	// Auth goes with a URL, and Sandbox with a command.
	Auth    *Auth        `json:"Auth"`
	Sandbox *act.Sandbox `json:"Sandbox"`
	// Log keeps what the command writes to standard error, which may quote calls, in the server's log.
	Log bool `json:"Log"`
	// Shared gives all trees one process or session of the server, in place of one each.
	Shared bool `json:"Shared,omitempty"`
	// InRun means `cwd: run`: each tree's process starts in that tree's folder. Dir is then empty.
	InRun bool `json:"InRun,omitempty"`
}

func (r *reader) mcp(n *syntax.Node) *MCP {
	keys := []string{"command!", "args", "env", "cwd", "sandbox", "log", "shared"}
	if n.Has("url") {
		keys = []string{"url!", "headers", "auth", "shared"}
	}
	if !r.Object(n, keys...) {
		return nil
	}
	m := &MCP{
		Command:  r.program(r.Text(n.Get("command"))),
		Dir:      r.Path(n.Get("cwd")),
		DirGiven: n.Has("cwd"),
		Env:      r.settings(n.Get("env")),
		URL:      r.address(n.Get("url")),
		Headers:  r.settings(n.Get("headers")),
		Log:      r.Flag(n.Get("log")),
		Auth:     r.auth(n),
		Sandbox:  r.mcpSandbox(n),
		Shared:   r.Flag(n.Get("shared")),
	}
	if m.Sandbox != nil && !m.DirGiven {
		m.Dir = ""
	}
	if m.DirGiven && r.Text(n.Get("cwd")) == "run" {
		m.InRun = true
		m.Dir = ""
		m.DirGiven = false
	}
	if m.InRun && (m.Shared || m.Sandbox != nil) {
		r.Fail(n.Get("cwd"), "leave out shared and sandbox; a folder named run is written ./run",
			"with `cwd: run`, each run has its own process, in its own sandbox if it has one")
	}
	for _, arg := range r.List(n.Get("args")) {
		m.Args = append(m.Args, r.Scalar(arg))
	}
	return m
}

func (r *reader) mcpSandbox(mcp *syntax.Node) *act.Sandbox {
	s := r.grants.Sandbox(mcp.Get("sandbox"))
	for _, arg := range r.List(mcp.Get("args")) {
		if s != nil && holdsCredential(r.Scalar(arg)) {
			r.Fail(arg, "give it in env", "a command line can be read from outside the sandbox, so it cannot hold a credential")
		}
	}
	return s
}
