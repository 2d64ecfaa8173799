package constraint

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// URL is a pattern for URLs: a scheme, a host or *.domain, a port and a path to lie under.
type URL struct {
	source                   string
	scheme, host, port, path string
}

var (
	hostSyntax   = regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:.]*:[0-9a-f:.]*)$`)
	defaultPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443"}
)

// parseURL refuses what browsers, proxies and servers are known to read differently.
func parseURL(text string) (URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.User != nil || strings.ContainsAny(text, "\\ ") {
		return URL{}, false
	}
	host := strings.ToLower(u.Hostname())
	escaped := strings.ToLower(u.EscapedPath())
	hidden := strings.Contains(escaped, "%2f") || strings.Contains(escaped, "%5c") || strings.Contains(escaped, "%252")
	ascii := !strings.ContainsFunc(u.Host, func(r rune) bool { return r > 127 })
	if !ascii || !hostSyntax.MatchString(host) || hidden || climbs(strings.ReplaceAll(u.Path, ";", "/")) {
		return URL{}, false
	}
	port := cmp.Or(strings.TrimLeft(u.Port(), "0"), u.Port(), defaultPorts[u.Scheme])
	return URL{source: text, scheme: u.Scheme, host: host, port: port, path: strings.TrimSuffix(u.Path, "/")}, true
}

// UnmarshalText reads a pattern. With no scheme it means https.
func (u *URL) UnmarshalText(text []byte) error {
	source := string(text)
	if !strings.Contains(source, "://") {
		source = "https://" + source
	}
	plain := strings.Replace(source, "://*.", "://", 1)
	parsed, ok := parseURL(plain)
	if !ok || strings.ContainsAny(plain, "*?#") {
		return errors.New("a URL pattern is a scheme, a host or *.domain, and optionally a port and a path")
	}
	*u = parsed
	if plain != source {
		u.source = source
		u.host = "." + u.host // The dot marks a wildcard.
	}
	return nil
}

// MarshalText writes the pattern.
func (u URL) MarshalText() ([]byte, error) { return []byte(u.source), nil }

func (u URL) String() string { return u.source }

func anyURL(patterns []URL, text string, env *Env) Result {
	u, ok := parseURL(text)
	if !ok {
		return Unclear
	}
	return u.among(patterns, env)
}

func (u URL) among(patterns []URL, env *Env) Result {
	if !env.Budget.Spend(costOfList(patterns, u.host)) {
		return Unclear
	}
	result := Misses
	for _, p := range patterns {
		host := u.host == p.host || (p.host[0] == '.' && strings.HasSuffix(u.host, p.host))
		if !host || u.scheme != p.scheme || u.port != p.port {
			continue
		}
		if !env.Budget.Spend(20 + len(u.path) + len(p.path)/8) {
			return Unclear
		}
		result = max(result, fitsPath(u.path, func(path string) bool { return strings.HasPrefix(path+"/", p.path+"/") }))
	}
	return result
}
