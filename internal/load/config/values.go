package config

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"behest/internal/kernel/constraint"
	"behest/internal/load/syntax"
)

// credentialPrefix begins the name of a secret in the vault.
const credentialPrefix = "credential://"

// storeSecret is the hint for a secret that is written out.
const storeSecret = "store it with `behest credential set NAME`, and write credential://NAME"

func holdsCredential(text string) bool { return strings.Contains(text, credentialPrefix) }

// credential reads the name of a secret. Its message does not quote the value, which may be the secret itself.
func (r *reader) credential(n *syntax.Node) string {
	if n == nil {
		return ""
	}
	text, _ := n.Value.(string)
	if !strings.HasPrefix(text, credentialPrefix) {
		r.Fail(n, storeSecret, "%s must name a credential", n.Name)
	}
	return text
}

// webURL gives nil unless text is an http or https URL.
func webURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

// address reads a URL that Behest will reach, which may be kept in the vault.
func (r *reader) address(n *syntax.Node) string {
	text := r.Text(n)
	if text != "" && !strings.HasPrefix(text, credentialPrefix) && webURL(text) == nil {
		r.Wrong(n, "an http or https URL", "https://tools.example/mcp")
	}
	return text
}

// baseURL reads the URL at which others reach Behest, and gives it with no final slash.
func (r *reader) baseURL(n *syntax.Node) string {
	text := r.Text(n)
	if text == "" {
		return ""
	}
	u := webURL(text)
	if u == nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#") {
		r.Wrong(n, "an http or https URL with no path", "https://behest.example")
		return ""
	}
	return strings.TrimRight(text, "/")
}

var settingName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// settings reads headers, or the variables of a process.
func (r *reader) settings(n *syntax.Node) map[string]string {
	all := map[string]string{}
	for _, field := range r.Pairs(n) {
		all[field.Name] = r.Scalar(field)
		if !settingName.MatchString(field.Name) {
			r.Fail(field, "use letters, digits, _ and -", "%q cannot be a name in %s", field.Name, n.Name)
		}
	}
	return all
}

// program makes a path to a program absolute. A bare name is left to be found on PATH.
func (r *reader) program(name string) string {
	if name == "" || filepath.Base(name) == name {
		return name
	}
	return constraint.Absolute(r.Dir(), name)
}
