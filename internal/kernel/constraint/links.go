package constraint

import (
	"html"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"
)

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

// link is one that a text holds, as the URLs that it may stand for.
type link struct {
	urls []URL
	// unreadable means that it may also stand for one that [parseURL] refuses.
	unreadable bool
}

func links(patterns []URL, text string, env *Env) Result {
	found, ok := env.linksIn(text)
	if !ok {
		return Unclear
	}
	result := Fits
	for _, l := range found {
		if !env.Budget.Spend(4) {
			return Unclear
		}
		best := Misses
		if l.unreadable {
			best = Unclear
		}
		for _, u := range l.urls {
			best = max(best, u.among(patterns, env))
		}
		result = min(result, best)
	}
	return result
}

// linkStepsPerByte is the cost of searching a text for links.
const linkStepsPerByte = 60

// linksIn searches a text once, however many permits ask. It reports whether the budget allowed that.
func (env *Env) linksIn(written string) ([]link, bool) {
	if !env.Budget.Spend(10 + len(written)/32) {
		return nil, false
	}
	if found, searched := env.links[written]; searched {
		return found, true
	}
	if !env.Budget.Spend(400 + linkStepsPerByte*len(written)) {
		return nil, false
	}
	var found []link
	seen := map[string]bool{}
	add := func(as string, urls ...string) {
		const linkBytes = 400
		key := urls[0] + strconv.Itoa(len(urls))
		if seen[key] || !env.Budget.Spend(len(urls)*costOfReading(as)) || !env.Budget.Reserve(linkBytes+4*len(as)) {
			return
		}
		seen[key] = true
		found = append(found, newLink(urls))
	}
	text := html.UnescapeString(written)
	for _, match := range target.FindAllStringSubmatch(text, -1) {
		add(match[1], match[1])
	}
	// Read both ways, since one link could otherwise hide another in its tail.
	scanLinks(strings.ReplaceAll(text, "](", " "), add)
	scanLinks(closer.ReplaceAllString(text, " "), add)
	if env.Budget.Err() != nil {
		return nil, false
	}
	if env.links == nil {
		env.links = map[string][]link{}
	}
	env.links[written] = found
	return found, true
}

func newLink(urls []string) (l link) {
	for _, text := range urls {
		u, ok := parseURL(text)
		if ok {
			l.urls = append(l.urls, u)
		} else {
			l.unreadable = true
		}
	}
	return l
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
	ascii := asciiName(strings.Trim(name, "_-"))
	_, err := netip.ParseAddr(ascii)
	_, listed := publicsuffix.PublicSuffix("x." + ascii[strings.LastIndexByte(ascii, '.')+1:])
	return err == nil || listed || strings.HasPrefix(ascii, "www.")
}

// asciiName gives a name as it is looked up. Encoding a label takes the square of its length, so of a long name
// only the last label is encoded, and only if that is short enough to be a top-level domain.
func asciiName(name string) string {
	const short = 100
	if len(name) <= short {
		ascii, _ := idna.Lookup.ToASCII(name)
		return ascii
	}
	mapped, _ := idna.Lookup.ToUnicode(name)
	last := strings.LastIndexByte(mapped, '.') + 1
	if len(mapped)-last > short {
		return mapped
	}
	ascii, _ := idna.Lookup.ToASCII(mapped[last:])
	return mapped[:last] + ascii
}
