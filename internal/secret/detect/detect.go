// Package detect guesses from a name or a value whether a setting holds a secret. Both mistakes cost: a secret that is
// missed stays in behest.yaml, and a word that is taken for one is scrubbed from every result. Start at [Literal].
package detect

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// shortestLiteral keeps a placeholder, such as the key "none" of a local model, from being scrubbed wherever that word occurs.
const shortestLiteral = 12

// Literal gives the secret that a header or a variable holds in clear, without a scheme such as Bearer.
// It is empty if the setting seems to hold none.
func Literal(name, text string) string {
	secret := strings.TrimPrefix(text, Scheme(text))
	if !SecretName(name) || len(secret) < shortestLiteral {
		return ""
	}
	if Weak(secret) || IsPath(secret) || strings.Contains(secret, "://") {
		return ""
	}
	return secret
}

var scheme = regexp.MustCompile(`(?i)^(bearer|basic|token) +`)

// Scheme gives the start of a header's value, such as "Bearer ", or "" if it has none.
func Scheme(text string) string { return scheme.FindString(text) }

var (
	camelHump   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators  = strings.NewReplacer("-", "_", ".", "_")
	secretWords = regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|(api|access|private|secret)key|` +
		`(^|_)(key|pass|pwd|pw|pat|auth|authorization|credentials?|cookie|bearer|jwt|sig|signature|pin|session))(_|\d|$)`)
	// aboutSecret ends a name such as TOKEN_URL, whose value only tells of a secret.
	aboutSecret = regexp.MustCompile(`_(url|uri|endpoint|host|port|domain|file|path|dir|type|mode|method|provider|name|user|username|` +
		`email|scopes?|limit|ttl|timeout|enabled|prefix|region|env|var|server|mcp)$`)
)

// SecretName reports whether a variable, header or flag of this name holds a secret.
func SecretName(name string) bool {
	name = camelHump.ReplaceAllString(name, "${1}_$2")
	name = strings.ToLower(separators.Replace(name))
	return secretWords.MatchString(name) && !aboutSecret.MatchString(name)
}

var (
	knownToken = regexp.MustCompile(`(^|[^\w-])((sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w-]{12,}|` +
		`(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})`)
	alphanumeric = regexp.MustCompile(`[A-Za-z0-9]{8,}`)
	wordOrNumber = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)
)

// Random reports whether a text holds something that a machine drew at random:
// a known issuer's token, or letters and digits that do not fall into words.
func Random(text string) bool {
	for _, piece := range alphanumeric.FindAllString(text, -1) {
		if unlikeWords(piece) {
			return true
		}
	}
	return knownToken.MatchString(text)
}

// unlikeWords judges a run of letters and digits by how it splits into words and numbers.
func unlikeWords(piece string) bool {
	length := len(piece)
	parts := len(wordOrNumber.FindAllString(piece, -1))
	manyShortParts := parts >= 5 && length < 4*parts
	fewLongParts := parts > 1 && length >= 16 && length >= 10*parts
	oneLongPart := parts == 1 && length >= 24
	longWithDigits := parts > 2 && length >= 20 && strings.ContainsAny(piece, "0123456789")
	return manyShortParts || fewLongParts || oneLongPart || longWithDigits
}

var (
	rooted = regexp.MustCompile(`^(\.{0,2}[/\\]|[A-Za-z]:[\\/])`)
	base64 = regexp.MustCompile(`^[A-Za-z0-9+/]{20,}=*$`)
)

// IsPath tells a path from a key in base64 that happens to begin with a slash. It may look at the disk.
func IsPath(text string) bool {
	if !rooted.MatchString(text) {
		return false
	}
	if !base64.MatchString(text) || exists(text) {
		return true
	}
	dir := filepath.Dir(text)
	return len(dir) > 1 && exists(dir)
}

// IsExistingPath reports whether a text begins as a path does, and names something on the disk.
func IsExistingPath(text string) bool { return rooted.MatchString(text) && exists(text) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var plainWord = regexp.MustCompile(`^(.{0,5}|[A-Za-z]{1,15}|\d{1,9})$`)

// Weak reports whether a secret could occur in a result by chance.
func Weak(secret string) bool { return plainWord.MatchString(secret) }
