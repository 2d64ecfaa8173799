package importer

import (
	"regexp"
	"strings"

	"behest/internal/secret/detect"
)

const (
	reference = "credential://"
	whole     = "the whole of "
	// The vault's limits, in bytes.
	minSecret, maxSecret = 4, 64 << 10
)

var (
	bearer   = regexp.MustCompile(`(?i)(\bbearer +)([^\s"',;]+)`)
	userinfo = regexp.MustCompile(`(://)([^/\s:@]*:)([^\s"]+)(@)|(^)([^/\s:@]+:)(\S+)(@(?:tcp|unix)\()`)
	port     = regexp.MustCompile(`^\d+[/?]`)
	pairName = regexp.MustCompile(`(--[\w.-]+) +|([\w.-]+)["']? *[=:] *`)
	// fused is a mark that a reference cannot replace, since the next character would lengthen its name.
	fused = regexp.MustCompile(mark.String() + `[\w\x00-]`)
)

// hide moves all of a text to the vault.
func (s *server) hide(label, text string) string {
	if mark.FindString(text) == text {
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
		text = s.secret(name, text)
	} else if text = s.search(name, text); !mark.MatchString(text) && !ordinary(text) {
		text = s.hide(name, text)
	}
	return s.settle(name, text)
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
	if strings.Contains(text, "-----BEGIN") || wholeToken.MatchString(text) && !detect.IsPath(text) && !strings.Contains(text, "://") && detect.Random(text) {
		return s.hide(label, text)
	}
	text = userinfo.ReplaceAllStringFunc(text, func(found string) string {
		p := userinfo.FindStringSubmatch(found)
		if p[2] == "" {
			p = p[4:]
		}
		if port.MatchString(p[3]) {
			return found
		} else if weak(p[3]) {
			// Alone, a password such as "postgres" would be scrubbed wherever the word occurs.
			return p[1] + s.hide("login", p[2]+p[3]) + p[4]
		}
		return p[1] + p[2] + s.hide("password", p[3]) + p[4]
	})
	text = bearer.ReplaceAllStringFunc(s.pairs(text), func(found string) string {
		p := bearer.FindStringSubmatch(found)
		if len(p) == 0 || weak(p[2]) {
			return found
		}
		return p[1] + s.hide("token", p[2])
	})
	if detect.IsPath(text) && !strings.Contains(text, " -") || imageDigest.MatchString(text) {
		return text
	}
	return innerToken.ReplaceAllStringFunc(text, func(run string) string {
		if detect.Random(run) && !detect.IsPath(run) {
			return s.hide(label, run)
		}
		return run
	})
}

// pairs hides the value of each NAME=VALUE, NAME: VALUE and --NAME VALUE whose name is a secret's.
func (s *server) pairs(text string) string {
	var done strings.Builder
	for at := pairName.FindStringSubmatchIndex(text); at != nil; at = pairName.FindStringSubmatchIndex(text) {
		name, before := text[max(at[2], at[4]):max(at[3], at[5])], text[:at[0]]
		done.WriteString(text[:at[1]])
		if text = text[at[1]:]; !detect.SecretName(name) || text == "" || strings.HasPrefix(text, "--") || strings.HasSuffix(before, "//") {
			continue
		}
		ends := " \t\n\"'"
		switch {
		case strings.ContainsAny(text[:1], `"'{`):
			ends = strings.Replace(text[:1], "{", "}", 1)
			done.WriteString(text[:1])
			text = text[1:]
		case strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
			ends += "&#"
		case strings.HasSuffix(strings.TrimSpace(before), ";"):
			ends = ";"
		}
		end := len(detect.Scheme(text))
		for ; end < len(text) && !strings.Contains(ends, text[end:end+1]); end++ {
			if text[end] == '\\' && end+1 < len(text) {
				end++
			}
		}
		done.WriteString(s.secret(name, text[:end]))
		text = text[end:]
	}
	return done.String() + text
}

// settle hides all of a setting if one of its parts cannot be a credential by itself.
func (s *server) settle(label, text string) string {
	text = mark.ReplaceAllStringFunc(text, func(m string) string {
		if h := s.marked(m); h.literal {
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

func (s *server) unfit(text string) bool {
	for _, m := range mark.FindAllString(text, -1) {
		if h := s.marked(m); h.wanted == "" && (len(h.value) < minSecret || len(h.value) > maxSecret) {
			return true
		}
	}
	return false
}
