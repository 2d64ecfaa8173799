package importer

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// server is one entry of a client's file.
type server struct {
	name      string
	line      int
	at        Place
	workspace string
	inputs    []node

	// mcp has a placeholder in place of each value in held.
	mcp  config.MCP
	held []held
	// only and without are the client's filters on its tools.
	only, without []string
	skipped       string
	notes         []string
}

var (
	settingName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	transports  = []string{"", "stdio", "local", "http", "sse", "streamable-http", "streamable_http", "streamablehttp", "remote"}

	// The keys that are carried over, or that say nothing about how a server runs.
	commonKeys = []string{
		"type", "transport", "name", "description", "version", "gallery", "disabled", "enabled", "sandboxEnabled",
		"enabled_tools", "disabled_tools", "disabledTools",
	}
	localKeys  = []string{"command", "args", "cwd", "env", "env_vars", "envFile"}
	remoteKeys = []string{"url", "serverUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var", "bearer_token"}
)

// skip keeps the first reason. No reason quotes a value.
func (s *server) skip(why string) { s.skipped = cmp.Or(s.skipped, why) }

func (s *server) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *server) read(n node) {
	if kind, _ := n.first("type", "transport").v.(string); !slices.Contains(transports, strings.ToLower(kind)) {
		s.skip("its type is not stdio, http or sse")
	}
	if n.get("sandboxEnabled").is(true) {
		s.skip("the client runs it in a sandbox, whose rules cannot be carried over; add it to behest.yaml by hand")
	}
	s.only = n.get("enabled_tools").texts()
	s.without = n.first("disabled_tools", "disabledTools").texts()
	if n.get("enabled_tools").v != nil && s.only == nil {
		s.skip("none of its tools is enabled")
	}
	known := localKeys
	address := strings.TrimSpace(n.first("url", "serverUrl").text())
	switch {
	case strings.TrimSpace(n.get("command").text()) != "":
		s.readEnv(n)
		s.readCommand(n)
	case address != "":
		known = remoteKeys
		s.readRemote(n, address)
	default:
		s.skip("it has neither a command nor a url")
	}
	s.noteLeftOut(n, slices.Concat(known, commonKeys))
}

// turnedOff reports whether the client hides one of the server's tools.
func (s *server) turnedOff(tool string) bool {
	return slices.Contains(s.without, tool) || s.only != nil && !slices.Contains(s.only, tool)
}

// noteLeftOut names each setting that has a value and is not among the known.
func (s *server) noteLeftOut(n node, known []string) {
	for _, field := range n.fields() {
		key := field.name()
		empty := slices.Contains([]string{"<nil>", "", "[]", "map[]"}, fmt.Sprint(field.v))
		if !empty && !slices.Contains(known, key) && settingName.MatchString(key) {
			s.notef("%s was not carried over: %s", key, whyNot(key))
		}
	}
}

func whyNot(key string) string {
	switch {
	case key == "autoApprove" || key == "alwaysAllow":
		return "the task's permits say what needs no approval"
	case key == "oauth" || key == "auth" || key == "headersHelper":
		return "a client's own login stays with the client; for OAuth, see docs/oauth.md"
	case strings.Contains(strings.ToLower(key), "timeout"):
		return "in behest.yaml each operation has its own timeout"
	}
	return "a connector of this kind has no such setting"
}

// set adds a variable or a header, whose text has had its variables filled in.
func (s *server) set(into map[string]string, name, text string) {
	if !settingName.MatchString(name) {
		s.skip("the name of one of its variables or headers is not made of letters, digits, _ and -")
	}
	into[name] = s.setting(name, text)
}

func (s *server) readEnv(n node) {
	s.mcp.Env = map[string]string{}
	if name := n.get("envFile").text(); name != "" {
		s.readEnvFile(name)
	}
	for _, item := range n.get("env_vars").items() {
		if item.isMap() {
			item = item.get("name")
		}
		s.set(s.mcp.Env, item.text(), s.variable(item.text()))
	}
	for _, field := range n.get("env").fields() {
		// A null takes a variable away.
		delete(s.mcp.Env, field.name())
		if field.v != nil {
			s.set(s.mcp.Env, field.name(), s.expand(field.text(), nil))
		}
	}
}

func (s *server) readEnvFile(name string) {
	data, err := source.Read(s.path(s.workspace, name))
	if err != nil {
		s.skip("its envFile cannot be read")
		return
	}
	all, err := godotenv.Unmarshal(syntax.Text(data))
	if err != nil {
		s.skip("its envFile is not made of NAME=VALUE lines")
		return
	}
	for name, text := range all {
		s.set(s.mcp.Env, name, s.checked(text))
	}
}

func (s *server) readRemote(n node, address string) {
	address = s.expand(address, nil)
	flat, complete := s.flatten(address)
	if complete && !isHTTP(flat) {
		s.skip("its url is not an http or https address")
	}
	s.mcp.URL = s.resolve("url", s.search("url", address))
	// A reference cannot stand for every part of a URL, such as its port.
	written := placeholder.ReplaceAllString(s.mcp.URL, reference+"x")
	if !strings.HasPrefix(written, reference) && !isHTTP(written) {
		s.mcp.URL = s.hide("url", address)
	}
	s.readHeaders(n)
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (s *server) readHeaders(n node) {
	s.mcp.Headers = map[string]string{}
	for _, field := range n.first("headers", "http_headers").fields() {
		if field.v != nil {
			s.set(s.mcp.Headers, field.name(), s.expand(strings.TrimSpace(field.text()), nil))
		}
	}
	for _, field := range n.get("env_http_headers").fields() {
		s.set(s.mcp.Headers, field.name(), s.variable(field.text()))
	}
	if name := n.get("bearer_token_env_var").text(); name != "" {
		s.set(s.mcp.Headers, "Authorization", "Bearer "+s.variable(name))
	} else if token := n.get("bearer_token").text(); token != "" {
		s.set(s.mcp.Headers, "Authorization", "Bearer "+s.expand(token, nil))
	}
}
