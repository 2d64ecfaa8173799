package load

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/value"
)

// SQLite is the value of `database` that keeps it in the home folder.
const SQLite = "sqlite"

// nodeKeys are the keys of the operator's file that speak of one server alone.
var nodeKeys = []string{"database", "listen", "agent_listen", "tls", "drain"}

// Node is what a server takes from its own operator's file as it starts. The rest of the file binds a whole fleet.
type Node struct {
	// Database is empty, [SQLite], or a PostgreSQL URL that may hold a password.
	Database    string `json:"Database"`
	Listen      string `json:"Listen"`
	AgentListen string `json:"AgentListen"`
	// Cert and Key are the paths of PEM files, or both empty.
	Cert string `json:"Cert"`
	Key  string `json:"Key"`
	// Drain is how long a stopping server waits for its calls and programs, or zero for the default.
	Drain time.Duration `json:"Drain"`
}

// NodeOf reads only a node's own keys, so that a mistake elsewhere in the file does not keep it from starting.
func NodeOf(file File) (Node, error) {
	r := &reader{path: file.Path, scrutiny: refuseNone}
	n := r.node(r.parse(file.Text))
	return n, r.err()
}

func (r *reader) node(top *node) Node {
	n := Node{Listen: r.address(top.get("listen")), AgentListen: r.address(top.get("agent_listen")), Drain: r.period(top.get("drain"))}
	if database := top.get("database"); database != nil {
		// The message does not quote the value, which may hold a password.
		if n.Database, _ = database.v.(string); n.Database != SQLite && !IsPostgres(n.Database) {
			r.fail(database, "write it like postgres://behest@db.example/behest, with any @ / # ? % in a password escaped", "database must be sqlite or a PostgreSQL URL")
		}
	}
	if tls := top.get("tls"); r.object(tls, "cert!", "key!") {
		n.Cert, n.Key = r.file(tls.get("cert")), r.file(tls.get("key"))
	}
	return n
}

// IsPostgres reports whether text is the URL of a PostgreSQL database.
func IsPostgres(text string) bool {
	_, err := url.Parse(text)
	return err == nil && (strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://"))
}

func (r *reader) address(n *node) string {
	address := r.text(n)
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		r.wrong(n, "a host and a port", "127.0.0.1:7420")
	}
	return address
}

// site reads the URL at which others reach Behest, and gives it with no final slash.
func (r *reader) site(n *node) string {
	text := r.text(n)
	u, err := url.Parse(text)
	if text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#")) {
		r.wrong(n, "an http or https URL with no path", "https://behest.example")
		return ""
	}
	return strings.TrimRight(text, "/")
}

// ForAgents gives where an agent is to reach Behest, which is where the caller did unless the file says.
func (o *Operator) ForAgents(reached string) string { return cmp.Or(o.AgentURL, o.PublicURL, reached) }

// Shared is the digest of what the file says to a whole fleet, however it is laid out and wherever it lies.
// It is empty if the file has a node's own keys and no others.
func (f File) Shared() string {
	top := (&reader{path: f.Path, scrutiny: refuseNone}).parse(f.Text)
	if !top.isMap() {
		return value.Digest(string(f.Text))
	}
	rest := map[string]any{}
	for key, field := range top.fields {
		if !slices.Contains(nodeKeys, key) {
			rest[key] = field.v
		}
	}
	if len(rest) == 0 && len(top.fields) > 0 {
		return ""
	}
	all := []any{rest}
	for _, path := range slices.Sorted(maps.Keys(f.Others)) {
		all = append(all, value.Digest(string(f.Others[path])))
	}
	return value.Digest(value.Key(all))
}

var passwords = regexp.MustCompile(`(postgres(?:ql)?://[^\s:/]*:)[^\s/]*(@)|([?&](?:ssl)?password=)[^\s&"',}]*`)

// WithoutPasswords is text with the password of each PostgreSQL URL in it replaced.
func WithoutPasswords(text string) string {
	return passwords.ReplaceAllString(text, "${1}${3}xxxxx${2}")
}
