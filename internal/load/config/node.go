package config

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// SQLite is the value of `database` that keeps it in the home folder.
const SQLite = "sqlite"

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
func NodeOf(file source.File) (Node, error) {
	r := &reader{Reader: syntax.NewReader(syntax.Options{Path: file.Path, Scrutiny: syntax.RefuseNone})}
	n := r.node(r.Parse(file.Text))
	return n, r.Err()
}

func (r *reader) node(top *syntax.Node) Node {
	n := Node{
		Listen:      r.hostPort(top.Get("listen")),
		AgentListen: r.hostPort(top.Get("agent_listen")),
		Drain:       r.Period(top.Get("drain")),
		Database:    r.database(top.Get("database")),
	}
	if tls := top.Get("tls"); r.Object(tls, "cert!", "key!") {
		n.Cert = r.Path(tls.Get("cert"))
		n.Key = r.Path(tls.Get("key"))
	}
	return n
}

// database does not quote the value in its message, since that may hold a password.
func (r *reader) database(n *syntax.Node) string {
	if n == nil {
		return ""
	}
	text, _ := n.Value.(string)
	if text != SQLite && !IsPostgres(text) {
		r.Fail(n, "write it like postgres://behest@db.example/behest, with any @ / # ? % in a password escaped",
			"database must be sqlite or a PostgreSQL URL")
	}
	return text
}

// IsPostgres reports whether text is the URL of a PostgreSQL database.
func IsPostgres(text string) bool {
	if _, err := url.Parse(text); err != nil {
		return false
	}
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

func (r *reader) hostPort(n *syntax.Node) string {
	address := r.Text(n)
	if address == "" {
		return ""
	}
	_, port, _ := net.SplitHostPort(address) // On an error the port is empty.
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		r.Wrong(n, "a host and a port", "127.0.0.1:7420")
	}
	return address
}

var passwords = regexp.MustCompile(`(postgres(?:ql)?://[^\s:/]*:)[^\s/]*(@)|([?&](?:ssl)?password=)[^\s&"',}]*`)

// WithoutPasswords is text with the password of each PostgreSQL URL in it replaced.
func WithoutPasswords(text string) string {
	return passwords.ReplaceAllString(text, "${1}${3}xxxxx${2}")
}
