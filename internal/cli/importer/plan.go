package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/load/syntax"
)

// State says what becomes of a server.
type State string

// The states. Kept means that the operator's file has it already, and Mended that it replaces one there which never started.
const (
	Added   State = "added"
	Kept    State = "kept"
	Mended  State = "mended"
	Skipped State = "skipped"
)

const itself = "it is Behest itself"

// Connector is what becomes of one server in the client's file.
type Connector struct {
	Server string `json:"server"`
	Line   int    `json:"line"`
	Name   string `json:"name,omitempty"`
	State  State  `json:"state"`
	// Problem says why it was skipped, or does not start.
	Problem string   `json:"problem,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Effects counts its tools, once it has started.
	Effects map[string]int `json:"effects,omitempty"`

	// hasMethods means that it has resources or prompts, which are read and are no tools.
	hasMethods bool
	mcp        config.MCP
	server     *server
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

	// taken holds the names of credentials that are in use.
	taken []string
}

var (
	references = regexp.MustCompile(reference + `([\w-]+)`)
	accents    = regexp.MustCompile(`\pM`)
	notName    = regexp.MustCompile(`[^a-z0-9]+`)
	reserved   = []string{"behest", "net", config.Files, config.Web, config.Memory}
)

// dashed puts a dash in place of all that a name cannot hold.
func dashed(text string) string { return notName.ReplaceAllString(strings.ToLower(text), "-") }

// slug leaves room in a name for the number that makes it fresh.
func slug(text string) string {
	text = accents.ReplaceAllString(norm.NFKD.String(text), "")
	text = strings.Trim(dashed(text), "-")
	return strings.TrimRight(text[:min(len(text), 26)], "-")
}

// Plan names the connectors and credentials, for a home that has this
// configuration and these credentials, and listens at url. It replaces none of them,
// but for the connectors in broken, which an earlier import added and which have never started.
func (s *Source) Plan(current *config.Config, credentials []string, url string, broken ...string) *Plan {
	p := &Plan{Credentials: []Credential{}, taken: slices.Clone(credentials)}
	for _, found := range references.FindAllStringSubmatch(syntax.Text(current.File.Text), -1) {
		p.taken = append(p.taken, found[1])
	}
	var names []string
	byIdentity := map[string]*Connector{}
	for _, entry := range s.servers {
		c := &Connector{Server: entry.name, Line: entry.line, State: Skipped, server: entry}
		p.Connectors = append(p.Connectors, c)
		name := cmp.Or(slug(entry.name), "server")
		identity := value.Text([]any{name, entry.settings(func(h held) string { return reference + h.value + h.wanted })})
		c.Problem = entry.whySkipped(name, url, byIdentity[identity])
		if c.Problem != "" {
			continue
		}
		if slices.Contains(reserved, name) {
			name += "-mcp"
		}
		byIdentity[identity] = c
		p.place(c, name, operatorsFile{current, broken}, names)
		names = append(names, c.Name)
	}
	return p
}

// whySkipped says why a server cannot be imported, if it cannot. Twin is an earlier one of the same name and settings.
func (s *server) whySkipped(name, ownURL string, twin *Connector) string {
	address := strings.Replace(s.mcp.URL, "//localhost:", "//127.0.0.1:", 1)
	switch {
	case ownURL != "" && strings.HasPrefix(address, ownURL+"/"), name == "behest" && address != "":
		return itself
	case s.skipped != "":
		return s.skipped
	case twin != nil:
		return fmt.Sprintf("it is the same as the one on line %d", twin.Line)
	case !loads(s.settings(anyReference)):
		return "its settings are not ones that a connector can have"
	}
	return ""
}

// operatorsFile is the file as it is, and those of its connectors that may be replaced.
type operatorsFile struct {
	*config.Config
	broken []string
}

// place names a connector, and decides what becomes of it. Where the file has its name for
// another server, such as another project's, it is named after its project. Used holds the names that this plan has given.
func (p *Plan) place(c *Connector, name string, file operatorsFile, used []string) {
	ours := c.server.settings(anyReference)
	inProject := slug(name + "-" + filepath.Base(c.server.workspace))
	passed := slices.Clone(used)
	for c.Name = permit.FreshName(name, used); c.State == Skipped; {
		old := file.Connectors[c.Name]
		c.State = file.stateOf(c.Name, old, ours)
		if c.State == Skipped {
			passed = append(passed, c.Name)
			c.Name = permit.FreshName(inProject, passed)
		}
	}
	if c.State == Kept {
		return
	}
	c.mcp = c.server.settings(func(h held) string { return reference + p.credential(c, h) })
	c.Notes = c.server.notes
	if len(passed) > len(used) {
		c.Notes = append(c.Notes, "behest.yaml has another connector named "+passed[len(used)])
	}
}

// stateOf gives what becomes of a server under a name, or Skipped if the name is another's. Old may be nil.
func (f operatorsFile) stateOf(name string, old *config.Connector, ours config.MCP) State {
	if old == nil {
		return Added
	}
	if old.MCP == nil {
		return Skipped
	}
	theirs := *old.MCP
	samePlace := ours.Command != "" && theirs.Dir == ours.Dir
	anyPlace := ours.Command == "" || !theirs.DirGiven
	switch {
	case slices.Contains(f.broken, name) && (samePlace || ours.URL != "" && theirs.URL != "") && allSettings(theirs) != allSettings(ours):
		return Mended
	case target(theirs) == target(ours) && (samePlace || anyPlace):
		return Kept
	case samePlace && theirs.DirGiven && isUnlisted(syntax.Text(f.File.Text), name): // It has been mended in the operator's file.
		return Kept
	}
	return Skipped
}

// allSettings is all of a server's settings but its folder, whatever its credentials are called.
func allSettings(m config.MCP) string {
	return target(m) + references.ReplaceAllString(fmt.Sprintf("%q %q", m.Env, m.Headers), reference)
}

// anyReference stands for a credential whose name does not matter.
func anyReference(held) string { return reference + "x" }

// target is what a connector reaches, whatever its credentials are called.
func target(m config.MCP) string {
	return references.ReplaceAllString(fmt.Sprintf("%q %q %q", m.Command, m.Args, m.URL), reference)
}

// settings puts a text in place of each placeholder, in an order that is always the same.
func (s *server) settings(fill func(held) string) config.MCP {
	one := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(m string) string { return fill(s.heldBy(m)) })
	}
	all := func(from map[string]string) map[string]string {
		to := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(from)) {
			to[name] = one(from[name])
		}
		return to
	}
	m := config.MCP{Command: s.mcp.Command, Dir: s.mcp.Dir, URL: one(s.mcp.URL), Env: all(s.mcp.Env), Headers: all(s.mcp.Headers)}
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
	prefix := c.Name + "-"
	label := cmp.Or(slug(strings.TrimPrefix(dashed(h.label), prefix)), "secret")
	name := permit.FreshName(prefix+label, p.taken)
	p.taken = append(p.taken, name)
	p.Credentials = append(p.Credentials, Credential{Name: name, Wanted: h.wanted, Secret: h.value})
	if h.wanted == "" && weak(h.value) {
		c.server.notef("the credential %s is a plain word or number, and is scrubbed from results wherever it occurs", name)
	}
	return name
}
