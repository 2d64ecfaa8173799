package vault

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"
)

func TestAKnownSecretIsRemovedInEachForm(t *testing.T) {
	const secret = `k/y "é😀" <&>+?~~~`
	h := newHome(t, "bank", secret)
	for form, echo := range map[string]string{
		"as it is":                  secret,
		"JSON":                      `k/y \"é😀\" <&>+?~~~`,
		"JSON safe for HTML":        `k/y \"é😀\" \u003c\u0026\u003e+?~~~`,
		"JSON in ASCII":             `k/y \"\u00e9\ud83d\ude00\" <&>+?~~~`,
		"JSON with slashes":         `k\/y \"é😀\" <&>+?~~~`,
		"ASCII JSON with slashes":   `k\/y \"\u00e9\ud83d\ude00\" <&>+?~~~`,
		"HTML":                      `k/y &#34;é😀&#34; &lt;&amp;&gt;+?~~~`,
		"a query":                   `k%2Fy+%22%C3%A9%F0%9F%98%80%22+%3C%26%3E%2B%3F~~~`,
		"a component of a URL":      `k%2Fy%20%22%C3%A9%F0%9F%98%80%22%20%3C%26%3E%2B%3F~~~`,
		"a segment of a URL's path": `k%2Fy%20%22%C3%A9%F0%9F%98%80%22%20%3C&%3E+%3F~~~`,
		"hexadecimal":               hex.EncodeToString([]byte(secret)),
		"base64":                    base64.RawStdEncoding.EncodeToString([]byte(secret)),
		"base64 for a URL":          base64.RawURLEncoding.EncodeToString([]byte(secret)),
	} {
		if got := h.Scrub("(" + echo + ", " + echo + ")"); got != "([secret bank], [secret bank])" {
			t.Errorf("%s: %s", form, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := h.Scrub(base64.StdEncoding.EncodeToString([]byte(user + secret + ":")))
		if rest := strings.Replace(got, "[secret bank]", "", 1); len(rest) > 12 {
			t.Errorf("a Basic header for %s became %s", user, got)
		}
	}
}

func TestOnlyKnownSecretsAreRemoved(t *testing.T) {
	const block = "-----BEGIN TEST KEY-----\r\nfirst-line-of-it\r\nsecond-line-of-it\r\nend\r\n-----END TEST KEY-----"
	h := newHome(t, "short", "token-123", "long", "token-123-456", "block", block, "rotated", "the old one", "rotated", "the new one")
	must(t, h.Remove(t.Context(), "owner", "short", nil))
	for text, want := range map[string]string{
		"token-123-456 token-123":  "[secret long] [secret short]",
		"the old one, the new one": "[secret rotated], [secret rotated]",
		block:                      "[secret block]",
		"2: second-line-of-it":     "2: [secret block]",
	} {
		if got := h.Scrub(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{"", "token-124", "password=swordfish", "Authorization: Bearer abcdef0123456789", "-----BEGIN TEST KEY-----", "the end", "\xff"} {
		if got := h.Scrub(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
