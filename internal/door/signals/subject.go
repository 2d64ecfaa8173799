package signals

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
)

// account is what is known of a connector's account.
type account struct {
	// written holds the operator's identifiers.
	written []string
	// login is nil for a connector whose tokens Behest does not get itself.
	login *Login
}

func (s *Stream) account() (account, error) {
	if s.Login == nil {
		return account{written: s.Subjects}, nil
	}
	login, err := s.Login()
	return account{written: s.Subjects, login: &login}, err
}

// mayBe is false only if an event's subjects show that it is about another account or token.
// An event that cannot be compared with anything known counts: a needless suspension is lifted, and a missed one is not.
func (a account) mayBe(subjects ...any) bool {
	var simple []map[string]any
	for _, subject := range subjects {
		simple = append(simple, flatten(subject)...)
	}
	// A token decides alone, since an account has many that are not the login's.
	for _, subject := range simple {
		if ours, known := a.holds(subject); known {
			return ours
		}
	}
	another := false
	for _, subject := range simple {
		for _, id := range identifiers(subject) {
			if a.isNamed(id) {
				return true
			}
			another = another || slices.ContainsFunc(a.written, func(ours string) bool { return formOf(ours) == formOf(id) })
		}
		another = another || a.hasOtherSub(subject)
	}
	return !another
}

// flatten lists a subject (RFC 9493) with its aliases and its user. The other members of a complex one, such as a tenant, are no account.
func flatten(v any) []map[string]any {
	subject := object(v)
	if subject == nil {
		return nil
	}
	all := append([]map[string]any{subject}, flatten(subject["user"])...)
	aliases, _ := subject["identifiers"].([]any)
	for _, alias := range aliases {
		all = append(all, flatten(alias)...)
	}
	return all
}

func identifiers(subject map[string]any) (named []string) {
	for _, member := range []string{"email", "sub", "id", "phone_number", "phone", "uri", "url"} {
		if id, _ := subject[member].(string); id != "" {
			named = append(named, id)
		}
	}
	return named
}

// plain takes the scheme off an address or a number that is written as a URI.
func plain(id string) string {
	id = strings.ToLower(id)
	for _, scheme := range []string{"acct:", "mailto:", "tel:"} {
		id = strings.TrimPrefix(id, scheme)
	}
	return id
}

// formOf sorts identifiers into those that can be compared. An address that differs from an id says nothing.
func formOf(id string) string {
	id = plain(id)
	switch {
	case strings.Contains(id, "@"):
		return "address"
	case strings.HasPrefix(id, "+"):
		return "phone number"
	case strings.Contains(id, "://"), strings.HasPrefix(id, "did:"), strings.HasPrefix(id, "urn:"):
		return "URI"
	}
	return "id"
}

func (a account) isNamed(id string) bool {
	known := a.written
	if a.login != nil {
		known = append([]string{a.login.Subject, a.login.Email}, known...)
	}
	return slices.ContainsFunc(known, func(ours string) bool { return ours != "" && plain(ours) == plain(id) })
}

// hasOtherSub reports whether the issuer of the login's ID token knows a subject by another sub. No other issuer's sub can be compared.
func (a account) hasOtherSub(subject map[string]any) bool {
	iss, _ := subject["iss"].(string)
	sub, _ := subject["sub"].(string)
	if a.login == nil || a.login.Subject == "" || iss == "" || sub == "" {
		return false
	}
	// Google writes its issuer with and without the scheme and the final slash.
	bare := func(issuer string) string { return strings.TrimSuffix(strings.TrimPrefix(issuer, "https://"), "/") }
	return bare(iss) == bare(a.login.Issuer) && sub != a.login.Subject
}

// holds reports whether a subject is one of the login's tokens, and whether that can be known.
func (a account) holds(subject map[string]any) (ours, known bool) {
	id, _ := subject["token"].(string)
	if a.login == nil || id == "" {
		return false, false
	}
	var fits func(token string) bool
	switch subject["token_identifier_alg"] {
	case "plain":
		fits = func(token string) bool { return token == id }
	case "prefix":
		fits = func(token string) bool { return strings.HasPrefix(token, id) }
	case "hash_base64_sha512_sha512":
		fits = func(token string) bool { return isDoubleHash(id, token) }
	default:
		return false, false
	}
	return slices.ContainsFunc(a.login.Tokens, fits), true
}

// isDoubleHash takes each reading of Google's description, which names neither the alphabet nor the form of the inner digest.
func isDoubleHash(id, token string) bool {
	id = strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(id)
	digest := sha512.Sum512([]byte(token))
	for _, inner := range [][]byte{digest[:], hex.AppendEncode(nil, digest[:])} {
		outer := sha512.Sum512(inner)
		if id == base64.RawStdEncoding.EncodeToString(outer[:]) {
			return true
		}
	}
	return false
}
