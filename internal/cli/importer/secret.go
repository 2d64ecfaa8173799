package importer

import (
	"regexp"
	"strings"

	"behest/internal/secret/detect"
)

const (
	reference = "credential://"
	// whole begins what is wanted of a credential that stands for a whole setting.
	whole = "the whole of "
	// The vault's limits, in bytes.
	minSecret, maxSecret = 4, 64 << 10
)

var (
	bearer   = regexp.MustCompile(`(?i)(\bbearer +)([^\s"',;]+)`)
	userinfo = regexp.MustCompile(`(://)([^/\s:@]*:)([^\s"]+)(@)|(^)([^/\s:@]+:)(\S+)(@(?:tcp|unix)\()`)
	port     = regexp.MustCompile(`^\d+[/?]`)
	pairName = regexp.MustCompile(`(--[\w.-]+) +|([\w.-]+)["']? *[=:] *`)
	// fused is a placeholder that a reference cannot replace, since the next character would lengthen its name.
	fused = regexp.MustCompile(placeholder.String() + `[\w\x00-]`)
)

// hide moves all of a text to the vault.
func (s *server) hide(label, text string) string {
	if placeholder.FindString(text) == text {
		return text
	}
	flat, complete := s.flatten(text)
	if !complete {
		return s.hold(held{label: label, wanted: whole + label + " of " + s.name + ", with its variables filled in"})
	}
	return s.hold(held{label: label, value: flat})
}

// setting hides the secrets in a variable or a header. These are where secrets
// are kept, so one that is not plainly something else goes to the vault.
func (s *server) setting(name, text string) string {
	if detect.SecretName(name) {
		return s.resolve(name, s.secret(name, text))
	}
	text = s.search(name, text)
	if !placeholder.MatchString(text) && !ordinary(text) {
		text = s.hide(name, text)
	}
	return s.resolve(name, text)
}

// secret hides a value whose name says that it is one. "Bearer " stays, so that the token is scrubbed by itself.
func (s *server) secret(name, text string) string {
	if text == "" || toggle.MatchString(text) || detect.IsExistingPath(text) {
		return text
	}
	prefix := detect.Scheme(text)
	return prefix + s.hide(name, text[len(prefix):])
}

// search hides the secrets within a text: a URL, a connection string, JSON or a command line.
func (s *server) search(label, text string) string {
	if strings.Contains(text, "-----BEGIN") || isToken(text) {
		return s.hide(label, text)
	}
	text = userinfo.ReplaceAllStringFunc(text, s.hidePassword)
	text = s.hidePairs(text)
	text = bearer.ReplaceAllStringFunc(text, s.hideBearer)
	if detect.IsPath(text) && !strings.Contains(text, " -") || imageDigest.MatchString(text) {
		return text
	}
	return innerToken.ReplaceAllStringFunc(text, func(found string) string {
		if detect.Random(found) && !detect.IsPath(found) {
			return s.hide(label, found)
		}
		return found
	})
}

// isToken reports whether a text is one secret and nothing else.
func isToken(text string) bool {
	return wholeToken.MatchString(text) && !detect.IsPath(text) && !strings.Contains(text, "://") && detect.Random(text)
}

// hidePassword takes a match of userinfo: the login in a URL, or in a MySQL connection string.
func (s *server) hidePassword(found string) string {
	groups := userinfo.FindStringSubmatch(found)[1:]
	if groups[1] == "" {
		groups = groups[4:]
	}
	before, user, password, after := groups[0], groups[1], groups[2], groups[3]
	switch {
	case port.MatchString(password):
		return found
	case weak(password):
		// Alone, a password such as "postgres" would be scrubbed wherever the word occurs.
		return before + s.hide("login", user+password) + after
	}
	return before + user + s.hide("password", password) + after
}

// hideBearer takes a match of bearer.
func (s *server) hideBearer(found string) string {
	groups := bearer.FindStringSubmatch(found)
	if groups == nil || weak(groups[2]) {
		return found
	}
	return groups[1] + s.hide("token", groups[2])
}

// hidePairs hides the value of each NAME=VALUE, NAME: VALUE and --NAME VALUE whose name is a secret's.
func (s *server) hidePairs(text string) string {
	var done strings.Builder
	for {
		at := pairName.FindStringSubmatchIndex(text)
		if at == nil {
			return done.String() + text
		}
		before := text[:at[0]]
		// One of the two groups holds the name, and the other's bounds are -1.
		name := text[max(at[2], at[4]):max(at[3], at[5])]
		done.WriteString(text[:at[1]])
		text = text[at[1]:]
		if !detect.SecretName(name) || text == "" || strings.HasPrefix(text, "--") || strings.HasSuffix(before, "//") {
			continue
		}
		start, end := valueBounds(before, text)
		done.WriteString(text[:start])
		done.WriteString(s.secret(name, text[start:end]))
		text = text[end:]
	}
}

// valueBounds finds the value with which text begins, inside any quotes. What came before its name tells how it ends.
func valueBounds(before, text string) (start, end int) {
	terminators := " \t\n\"'"
	switch {
	case text[0] == '"' || text[0] == '\'':
		start = 1
		terminators = text[:1]
	case text[0] == '{':
		start = 1
		terminators = "}"
	case strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
		terminators += "&#"
	case strings.HasSuffix(strings.TrimSpace(before), ";"):
		terminators = ";"
	}
	end = start + len(detect.Scheme(text[start:]))
	for end < len(text) && strings.IndexByte(terminators, text[end]) < 0 {
		if text[end] == '\\' && end+1 < len(text) {
			end++
		}
		end++
	}
	return start, end
}

// resolve puts back the held parts that are no secrets. It hides all of a setting if a part cannot be a credential by itself.
func (s *server) resolve(label, text string) string {
	text = placeholder.ReplaceAllStringFunc(text, func(m string) string {
		if h := s.heldBy(m); h.literal {
			return h.value
		}
		return m
	})
	if fused.MatchString(text) || s.unfit(text) {
		text = s.hide(label, text)
	}
	if s.unfit(text) {
		s.skip("the secret in its " + label + " is shorter than 4 bytes or longer than 64 KiB, which the vault cannot keep")
	}
	return text
}

// unfit reports whether a text holds a secret that is too short or too long for the vault.
func (s *server) unfit(text string) bool {
	for _, m := range placeholder.FindAllString(text, -1) {
		if h := s.heldBy(m); h.wanted == "" && (len(h.value) < minSecret || len(h.value) > maxSecret) {
			return true
		}
	}
	return false
}
