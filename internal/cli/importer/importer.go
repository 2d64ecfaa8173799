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

// Read takes a file's absolute path and its bytes. Its error is a [syntax.Problems].
func Read(path string, file []byte, at Place) (*Source, error) {
	d := parse(path, file)
	if d.problems != nil {
		return nil, d.problems
	}
	top := node{doc: d, v: d.root, line: 1}
	client, list, inputs := findServers(top)
	r := &reader{top: top, inputs: inputs, at: at}
	project := workspace(path, at)
	r.add(list.fields(), project)
	if projects := top.get("projects"); projects.isMap() && !d.toml {
		for _, other := range projects.fields() {
			r.add(other.get("mcpServers").fields(), constraint.Absolute(at.Dir, other.name()))
		}
	}
	if list.v == nil && r.servers == nil {
		r.add(bare(top, path), project)
	}
	// One file may serve Claude and VS Code both.
	if others := top.get("servers"); client == Claude && list.v != nil && others.isMap() {
		r.add(others.fields(), project)
	}
	if r.servers == nil && d.problems == nil {
		d.fail(list.line, "Behest looks under mcpServers, servers, mcp.servers and [mcp_servers]", "the file names no MCP server")
	}
	if d.problems != nil {
		return nil, slices.Compact(d.problems)
	}
	return &Source{Client: client, servers: r.servers}, nil
}

// findServers tells a file's form, and gives its list of servers and VS Code's inputs. Either may be absent.
func findServers(top node) (client Client, list, inputs node) {
	switch {
	case top.doc.toml:
		return Codex, top.get("mcp_servers"), top.get("inputs")
	case top.get("mcpServers").v != nil:
		return Claude, top.get("mcpServers"), top.get("inputs")
	case top.get("mcp").get("servers").v != nil:
		return VSCodeSettings, top.get("mcp").get("servers"), top.get("mcp").get("inputs")
	case top.get("mcp.servers").v != nil:
		return VSCodeSettings, top.get("mcp.servers"), top.get("mcp.inputs")
	case top.get("servers").v != nil:
		return VSCode, top.get("servers"), top.get("inputs")
	}
	return Claude, top.get("mcpServers"), top.get("inputs")
}

// reader gathers the servers of one file.
type reader struct {
	top, inputs node
	at          Place
	servers     []*server
}

// add reads the entries that belong to one project.
func (r *reader) add(entries []node, workspace string) {
	disabled := r.top.get("projects").get(workspace).get("disabledMcpServers").texts()
	for _, n := range entries {
		// JSON has no comments, so people write them as members.
		if _, isText := n.v.(string); isText && strings.IndexAny(n.name(), "/_$#") == 0 {
			continue
		}
		s := &server{name: n.name(), line: n.line, at: r.at, workspace: workspace, inputs: r.inputs.items()}
		switch {
		case !n.isMap():
			n.wrong("a server's settings, with a command or a url")
		case n.get("disabled").is(true) || n.get("enabled").is(false) || slices.Contains(disabled, s.name):
			s.skip("it is disabled")
		default:
			s.read(n)
		}
		r.servers = append(r.servers, s)
	}
}

func isServer(n node) bool {
	_, isText := n.first("command", "url", "serverUrl").v.(string)
	return isText
}

// bare finds the servers of a fragment: some entries, or the inside of one, which is named after the file.
func bare(top node, path string) []node {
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
