package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"behest/internal/kernel/value"
	"behest/internal/load"
)

// The states of a connector.
const (
	Added   = "added"
	Kept    = "kept"
	Skipped = "skipped"
)

const itself = "it is Behest itself"

// Connector is what becomes of one server in the client's file.
type Connector struct {
	Server string `json:"server"`
	Line   int    `json:"line"`
	Name   string `json:"name,omitempty"`
	State  string `json:"state"`
	// Problem says why it was skipped, or does not start.
	Problem string   `json:"problem,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Effects counts its operations, once it has started.
	Effects map[string]int `json:"effects,omitempty"`

	mcp    load.MCP
	server *server
}

// Credential is one for the vault.
type Credential struct {
	Name string `json:"name"`
	// Wanted says what to set it to, if the value is not known.
	Wanted string `json:"wanted,omitempty"`
	Secret string `json:"-"`
}

// Plan is what to add to a home.
type Plan struct {
	Connectors  []*Connector `json:"connectors"`
	Credentials []Credential `json:"credentials"`

	taken []string
}

var (
	references = regexp.MustCompile(reference + `([\w-]+)`)
	accents    = regexp.MustCompile(`\pM`)
	notName    = regexp.MustCompile(`[^a-z0-9]+`)
	reserved   = []string{"behest", "net", load.Files, load.Web, load.Memory}
)

// slug leaves room in a name for the number that makes it fresh.
func slug(text string) string {
	text = strings.Trim(notName.ReplaceAllString(strings.ToLower(accents.ReplaceAllString(norm.NFKD.String(text), "")), "-"), "-")
	return strings.TrimRight(text[:min(len(text), 26)], "-")
}

// Plan names the connectors and credentials, for a home that has this
// configuration and these credentials, and listens at url. It replaces none of them.
func (source *Source) Plan(config *load.Operator, credentials []string, url string) *Plan {
	p := &Plan{Credentials: []Credential{}, taken: slices.Clone(credentials)}
	for _, found := range references.FindAllStringSubmatch(load.Text(config.File.Text), -1) {
		p.taken = append(p.taken, found[1])
	}
	var names []string
	seen := map[string]*Connector{}
	for _, s := range source.servers {
		c := &Connector{Server: s.name, Line: s.line, State: Skipped, Problem: s.skipped, server: s}
		p.Connectors = append(p.Connectors, c)
		name, shape := cmp.Or(slug(s.name), "server"), s.settings(func(h held) string { return reference + h.value + h.wanted })
		identity := value.Text([]any{name, shape})
		if address := strings.Replace(s.mcp.URL, "//localhost:", "//127.0.0.1:", 1); url != "" && strings.HasPrefix(address, url+"/") || name == "behest" && address != "" {
			c.Problem = itself
		} else if first := seen[identity]; first != nil && c.Problem == "" {
			c.Problem = fmt.Sprintf("it is the same as the one on line %d", first.Line)
		} else if c.Problem == "" && !loads(s.settings(func(held) string { return reference + "x" })) {
			c.Problem = "its settings are not ones that a connector can have"
		}
		if c.Problem != "" {
			continue
		}
		if slices.Contains(reserved, name) {
			name += "-mcp"
		}
		c.Name = load.FreshName(name, names)
		names, seen[identity] = append(names, c.Name), c
		switch old := config.Connectors[c.Name]; {
		case old == nil:
			c.State, c.mcp = Added, s.settings(func(h held) string { return reference + p.credential(c, h) })
			c.Notes = s.notes
		case old.MCP != nil && target(*old.MCP) == target(s.settings(func(held) string { return reference + "x" })):
			c.State = Kept
		default:
			c.Name, c.Problem = "", "behest.yaml already has a different connector named "+c.Name+"; rename one of them to have both"
		}
	}
	return p
}

// target is what a connector reaches, whatever its credentials are called.
func target(m load.MCP) string {
	return references.ReplaceAllString(fmt.Sprintf("%q %q %q", m.Command, m.Args, m.URL), reference)
}

// settings puts a text in place of each mark, in an order that is always the same.
func (s *server) settings(fill func(held) string) load.MCP {
	one := func(text string) string {
		return mark.ReplaceAllStringFunc(text, func(m string) string { return fill(s.marked(m)) })
	}
	all := func(from map[string]string) map[string]string {
		to := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(from)) {
			to[name] = one(from[name])
		}
		return to
	}
	m := load.MCP{Command: s.mcp.Command, Dir: s.mcp.Dir, URL: one(s.mcp.URL), Env: all(s.mcp.Env), Headers: all(s.mcp.Headers)}
	for _, arg := range s.mcp.Args {
		m.Args = append(m.Args, one(arg))
	}
	return m
}

// credential names one. A variable that several servers use has to be set only once.
func (p *Plan) credential(c *Connector, h held) string {
	same := func(other Credential) bool { return h.wanted != "" && other.Wanted == h.wanted }
	if i := slices.IndexFunc(p.Credentials, same); i >= 0 && !strings.HasPrefix(h.wanted, whole) {
		return p.Credentials[i].Name
	}
	name := load.FreshName(c.Name+"-"+cmp.Or(slug(strings.TrimPrefix(notName.ReplaceAllString(strings.ToLower(h.label), "-"), c.Name+"-")), "secret"), p.taken)
	p.taken, p.Credentials = append(p.taken, name), append(p.Credentials, Credential{name, h.wanted, h.value})
	if h.wanted == "" && weak(h.value) {
		c.server.notef("the credential %s is a plain word or number, and is scrubbed from results wherever it occurs", name)
	}
	return name
}
