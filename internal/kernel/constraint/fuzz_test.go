package constraint

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"behest/internal/kernel/work"
)

func seed(f *testing.F, key string) {
	for _, l := range limits {
		for _, v := range slices.Concat(decoded[[][]any]("[[" + l.fits + "],[" + l.misses + "],[" + l.unclear + "]]")...) {
			if text, ok := v.(string); ok && strings.Contains(l.constraint, key) {
				f.Add(text)
			}
		}
	}
}

func FuzzURL(f *testing.F) {
	seed(f, "url")
	patterns := decoded[[]URL](`["https://example.com/api"]`)
	spelling := regexp.MustCompile(`^(?i:https://example\.com)(:|:0*443)?/`)
	f.Fuzz(func(t *testing.T, text string) {
		var pattern, stored URL
		if pattern.UnmarshalText([]byte(text)) == nil && (stored.UnmarshalText([]byte(pattern.String())) != nil || stored != pattern) {
			t.Fatalf("the pattern %q changes when it is stored", text)
		}
		if anyURL(patterns, text, &Env{Budget: work.Standard("it")}) != Fits {
			return
		}
		u, _ := url.Parse(text)
		if resolved := u.ResolveReference(u); !spelling.MatchString(text) || !strings.HasPrefix(resolved.Path+"/", "/api/") {
			t.Fatalf("%q fits, and leads to %s", text, resolved)
		}
	})
}

func FuzzLinks(f *testing.F) {
	seed(f, "links")
	patterns := decoded[[]URL](`["https://example.com/docs"]`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, link := range []string{" https://other.test ", " example.org ", "![a](//other.test)", `<img src="/a">`} {
			if links(patterns, text+link+text, &Env{Budget: work.Standard("it")}) == Fits {
				t.Fatalf("%q hides %q", text, link)
			}
		}
	})
}
