package importer

import (
	"path/filepath"
	"regexp"
	"strings"
)

// What a name or a value looks like. Both mistakes cost: a secret that is missed
// lies in behest.yaml, and a word taken for one is scrubbed from every result.
var (
	humps       = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	secretWords = regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|(api|access|private|secret)key|(^|_)(key|pass|pwd|pw|pat|auth|authorization|credentials?|cookie|bearer|jwt|sig|signature|pin|session))(_|\d|$)`)
	// aboutSecret ends a name such as TOKEN_URL, whose value only tells of a secret.
	aboutSecret = regexp.MustCompile(`_(url|uri|endpoint|host|port|domain|file|path|dir|type|mode|method|provider|name|user|username|email|scopes?|limit|ttl|timeout|enabled|prefix|region|env|var|server|mcp)$`)

	toggle   = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|none|null|auto|oauth2?|basic|bearer|[01])$`)
	drive    = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	rooted   = regexp.MustCompile(`^(\.{0,2}[/\\]|[A-Za-z]:[\\/])`)
	base64   = regexp.MustCompile(`^[A-Za-z0-9+/]{20,}=*$`)
	digest   = regexp.MustCompile(`^[\w./:-]+@sha256:[0-9a-f]{64}$`)
	harmless = regexp.MustCompile(`^([\pL\pN\s_.,:;/\\@*=+(){}\[\]"'-]*|[a-z][a-z0-9+.-]*://\S*)$`)

	// token is a text that may be one secret and nothing else; runs finds those within another.
	token  = regexp.MustCompile(`^[\w+/][\w+/.~:-]*=*$`)
	runs   = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+|[\w+-]{12,}`)
	issued = regexp.MustCompile(`(^|[^\w-])((sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w-]{12,}|(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})`)
	pieces = regexp.MustCompile(`[A-Za-z0-9]{8,}`)
	parts  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)
	word   = regexp.MustCompile(`^(.{0,5}|[A-Za-z]{1,15}|\d{1,9})$`)
)

// secretName reports whether a variable, header or flag of this name holds a secret.
func secretName(name string) bool {
	name = strings.ToLower(strings.NewReplacer("-", "_", ".", "_").Replace(humps.ReplaceAllString(name, "${1}_$2")))
	return secretWords.MatchString(name) && !aboutSecret.MatchString(name)
}

// opaque reports whether a text holds something that a machine drew at random:
// a known issuer's token, or letters and digits that do not fall into words.
func opaque(text string) bool {
	for _, piece := range pieces.FindAllString(text, -1) {
		n := len(parts.FindAllString(piece, -1))
		if n >= 5 && len(piece) < 4*n || len(piece) >= 16 && len(piece) >= 10*n && n > 1 || len(piece) >= 24 && n == 1 || len(piece) >= 20 && n > 2 && strings.ContainsAny(piece, "0123456789") {
			return true
		}
	}
	return issued.MatchString(text)
}

// isPath tells a path from a key in base64 that happens to begin with a slash.
func isPath(text string) bool {
	return rooted.MatchString(text) && (!base64.MatchString(text) || exists(text) || len(filepath.Dir(text)) > 1 && exists(filepath.Dir(text)))
}

// ordinary reports whether a text with nothing opaque in it is a path, a URL, or words and numbers.
func ordinary(text string) bool {
	return len(text) < minSecret || isPath(text) || harmless.MatchString(text)
}

// weak reports whether a secret could occur in a result by chance.
func weak(secret string) bool { return !mark.MatchString(secret) && word.MatchString(secret) }
