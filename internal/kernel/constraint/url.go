package constraint

import (
	"cmp"
	"errors"
	"html"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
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
func (p *URL) UnmarshalText(text []byte) error {
	source := string(text)
	if !strings.Contains(source, "://") {
		source = "https://" + source
	}
	plain := strings.Replace(source, "://*.", "://", 1)
	parsed, ok := parseURL(plain)
	if !ok || strings.ContainsAny(plain, "*?#") {
		return errors.New("a URL pattern is a scheme, a host or *.domain, and optionally a port and a path")
	}
	*p = parsed
	if plain != source {
		p.source = source
		p.host = "." + p.host // The dot marks a wildcard.
	}
	return nil
}

// MarshalText writes the pattern.
func (p URL) MarshalText() ([]byte, error) { return []byte(p.source), nil }

func (p URL) String() string { return p.source }

func anyURL(patterns []URL, text string) Result {
	u, ok := parseURL(text)
	if !ok {
		return Unclear
	}
	result := Misses
	for _, p := range patterns {
		host := u.host == p.host || (p.host[0] == '.' && strings.HasSuffix(u.host, p.host))
		if host && u.scheme == p.scheme && u.port == p.port {
			result = max(result, fitsPath(u.path, func(path string) bool { return strings.HasPrefix(path+"/", p.path+"/") }))
		}
	}
	return result
}

var (
	// target finds what Markdown and HTML link to, whatever it looks like.
	target = regexp.MustCompile(`(?im)(?:\]\(|^ {0,3}\[[^\]\n]+\]:|\b(?:href|src|srcset|action)\s*=)\s*["'<]?([^\s"'<>)\]]*)`)
	// schemed finds links that name a scheme.
	schemed = regexp.MustCompile(`(?i)(?:[a-z][a-z0-9+.-]*:[/\\]{2}|\b(?:https?|ftp|file|mailto|javascript|data|tel|sms):)[^\s<>"]+`)
	// dotted finds what a mail or chat client might turn into a link.
	dotted = regexp.MustCompile(`(@?)([\pL\pN_-]+(?:[.。．｡][\pL\pN_-]+)+)((?::\d+)?(?:[/?#][^\s<>"]*)?)`)
	// closer finds what ends a link in markup, but not in plain text.
	closer = regexp.MustCompile("[])'`*|]")
)

func links(patterns []URL, text string) Result {
	text = html.UnescapeString(text)
	result := Fits
	for _, match := range target.FindAllStringSubmatch(text, -1) {
		result = min(result, anyURL(patterns, match[1]))
	}
	// Read both ways, since one link could otherwise hide another in its tail.
	asText := bareLinks(patterns, strings.ReplaceAll(text, "](", " "))
	asMarkup := bareLinks(patterns, closer.ReplaceAllString(text, " "))
	return min(result, asText, asMarkup)
}

func bareLinks(patterns []URL, text string) Result {
	result := Fits
	scanLinks(text, func(_ string, urls ...string) {
		best := Misses
		for _, u := range urls {
			best = max(best, anyURL(patterns, u))
		}
		result = min(result, best)
	})
	return result
}

// scanLinks calls found with each link in plain text, and the URLs that it may stand for.
func scanLinks(text string, found func(written string, urls ...string)) {
	const punctuation = ".,;:!?)]}'*`"
	text = schemed.ReplaceAllStringFunc(text, func(link string) string {
		link = strings.TrimRight(link, punctuation)
		found(link, link)
		return " "
	})
	for _, match := range dotted.FindAllStringSubmatch(text, -1) {
		mailbox := match[1] != ""
		host := match[2]
		rest := strings.TrimRight(match[3], punctuation)
		if (!mailbox || rest != "") && isHost(host) {
			found(host+rest, "https://"+host+rest, "http://"+host+rest)
		}
	}
}

func isHost(name string) bool {
	ascii, _ := idna.Lookup.ToASCII(strings.Trim(name, "_-"))
	_, err := netip.ParseAddr(ascii)
	_, listed := publicsuffix.PublicSuffix("x." + ascii[strings.LastIndexByte(ascii, '.')+1:])
	return err == nil || listed || strings.HasPrefix(ascii, "www.")
}
