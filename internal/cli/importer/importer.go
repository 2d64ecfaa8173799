// Package importer turns an MCP client's configuration into connectors, credentials
// and a starter task. Start at [ReadFile], then [Source.Plan], which changes nothing.
// Only [Home] writes the operator's file and reaches the server.
package importer

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/problem"
)

// maxFile leaves room for ~/.claude.json, which holds history too.
const maxFile = 32 << 20

// Place is the user's surroundings, which fill in variables and relative paths.
type Place struct {
	Dir, UserHome string
	Getenv        func(name string) string
}

// Client is the form of a file, and so of the entry to paste into it.
type Client string

// The forms. Claude Code, Claude Desktop and Cursor share one.
const (
	Claude         Client = "mcpServers"
	VSCode         Client = "vscode"
	VSCodeSettings Client = "vscode-settings"
	Codex          Client = "codex"
)

// Source is a client's file, read.
type Source struct {
	Client  Client
	servers []*server
}

// ReadFile reads the client's file at an absolute path.
func ReadFile(path string, at Place) (*Source, error) {
	const advice = "give a client's MCP configuration, such as .mcp.json or ~/.codex/config.toml"
	f, err := os.Open(path)
	if err != nil {
		return nil, problem.Usage.Errorf("%w; %s", err, advice)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, problem.Usage.Errorf("%w; %s", err, advice)
	}
	if len(data) > maxFile {
		return nil, problem.Usage.Errorf("%s is larger than %d MiB; copy its servers to a file of their own", path, maxFile>>20)
	}
	return Read(path, data, at)
}

// Read takes a file's absolute path and its bytes. Its error is a [load.Problems].
func Read(path string, file []byte, at Place) (*Source, error) {
	d := parse(path, file)
	if d.problems != nil {
		return nil, d.problems
	}
	top, source := node{doc: d, v: d.root, line: 1}, &Source{Client: Claude}
	list, inputs := top.get("mcpServers"), top.get("inputs")
	switch {
	case d.toml:
		source.Client, list = Codex, top.get("mcp_servers")
	case list.v != nil:
	case top.get("mcp").get("servers").v != nil:
		source.Client, list, inputs = VSCodeSettings, top.get("mcp").get("servers"), top.get("mcp").get("inputs")
	case top.get("mcp.servers").v != nil:
		source.Client, list, inputs = VSCodeSettings, top.get("mcp.servers"), top.get("mcp.inputs")
	case top.get("servers").v != nil:
		source.Client, list = VSCode, top.get("servers")
	}
	add := func(entries []node, workspace string) {
		off := top.get("projects").get(workspace).get("disabledMcpServers").texts()
		for _, n := range entries {
			// JSON has no comments, so people write them as members.
			if _, isText := n.v.(string); isText && strings.IndexAny(n.name(), "/_$#") == 0 {
				continue
			}
			s := &server{name: n.name(), line: n.line, at: at, workspace: workspace, inputs: inputs.items()}
			switch {
			case !n.isMap():
				n.wrong("a server's settings, with a command or a url")
			case n.get("disabled").is(true) || n.get("enabled").is(false) || slices.Contains(off, s.name):
				s.skip("it is disabled")
			default:
				s.read(n)
			}
			source.servers = append(source.servers, s)
		}
	}
	add(list.fields(), workspace(path, at))
	if projects := top.get("projects"); projects.isMap() && !d.toml {
		for _, project := range projects.fields() {
			add(project.get("mcpServers").fields(), constraint.Absolute(at.Dir, project.name()))
		}
	}
	if list.v == nil && source.servers == nil {
		add(bare(top, path), workspace(path, at))
	}
	if others := top.get("servers"); source.Client == Claude && list.v != nil && others.isMap() {
		add(others.fields(), workspace(path, at))
	}
	if source.servers == nil && d.problems == nil {
		d.fail(list.line, "Behest looks under mcpServers, servers, mcp.servers and [mcp_servers]", "the file names no MCP server")
	}
	if d.problems != nil {
		return nil, slices.Compact(d.problems)
	}
	return source, nil
}

// bare finds the servers of a fragment: some entries, or the inside of one, which is named after the file.
func bare(top node, path string) []node {
	isServer := func(n node) bool { _, ok := n.first("command", "url", "serverUrl").v.(string); return ok }
	if isServer(top) {
		name, _ := top.get("name").v.(string)
		top.v = map[string]any{cmp.Or(name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))): top.v}
	}
	// Other settings of an editor have commands too, and must not be started.
	if !top.isMap() || filepath.Base(path) == "settings.json" {
		return nil
	}
	return slices.DeleteFunc(top.fields(), func(n node) bool { return !isServer(n) })
}

// workspace is the project that a file belongs to. A user's own file belongs to whichever is open.
func workspace(path string, at Place) string {
	dir := filepath.Dir(path)
	switch {
	case filepath.Base(path) == ".mcp.json":
		return dir
	case slices.Contains([]string{".vscode", ".cursor", ".codex"}, filepath.Base(dir)) && filepath.Dir(dir) != at.UserHome:
		return filepath.Dir(dir)
	}
	return at.Dir
}
