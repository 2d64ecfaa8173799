package console

import (
	"maps"
	"slices"
	"strings"

	"behest/internal/load/config"
	"behest/internal/problem"
)

// identityClaims are what an identity provider says of someone, in an ID token or at its UserInfo endpoint.
type identityClaims map[string]any

// proofs holds, for each claim that its owner can set, the claims that say whether it was verified. The first that is there decides.
// Entra ID never gives email_verified. Its optional xms_edov says that the address's domain belongs to the account's own tenant.
var proofs = map[string][]string{
	"email":        {"email_verified", "xms_edov"},
	"phone_number": {"phone_number_verified"},
}

// guestNames are the claims that Entra ID takes from a guest's own provider.
var guestNames = []string{"preferred_username", "unique_name"}

// verified reports whether a claim is verified or needs no proof, and whether the provider said either way.
func (c identityClaims) verified(claim string) (verified, said bool) {
	for _, proof := range proofs[claim] {
		if v := c[proof]; v != nil {
			return v == true || v == "true" || v == "1", true
		}
	}
	needless := proofs[claim] == nil
	return needless, needless
}

// settles reports whether the claims hold all that is needed to accept or refuse one of them.
func (c identityClaims) settles(claim string) bool {
	_, said := c.verified(claim)
	return c[claim] != nil && said
}

func (c identityClaims) text(claim string) string {
	text, _ := c[claim].(string)
	return text
}

func (c identityClaims) fromEntra() bool { return c.text("tid") != "" && c.text("oid") != "" }

// isGuest reports whether Entra ID took another tenant's or provider's word for the account.
func (c identityClaims) isGuest() bool {
	provider := c.text("idp")
	return c.fromEntra() && provider != "" && provider != c.text("iss") && !strings.Contains(provider, "/"+c.text("tid")+"/")
}

// person names the person whom the claims are about. Whether there is one is for the caller to find.
func (c identityClaims) person(settings *config.OIDC) (string, error) {
	name := c.text(settings.Claim)
	verified, _ := c.verified(settings.Claim)
	switch {
	case c.fromEntra() && settings.Claim == "email" && (name == "" || !verified):
		return "", problem.Forbidden.Errorf("the identity provider has not verified the address %q; "+
			"in Entra ID, add the optional claims email and xms_edov to the app's ID token, "+
			"or else set console.oidc.claim to oid and list people by object id (yours is %q)", name, c.text("oid"))
	case name == "":
		return "", problem.Unauthenticated.Errorf("the identity provider gave no claim %q; check console.oidc.claim and scopes", settings.Claim)
	case !verified:
		return "", problem.Forbidden.Errorf("the identity provider has not verified the address %q", name)
	case c.isGuest() && slices.Contains(guestNames, settings.Claim):
		return "", problem.Forbidden.Errorf("a guest's %s is not their host's to vouch for; "+
			"set console.oidc.claim to oid, and list people by object id", settings.Claim)
	}
	if person, listed := settings.People[name]; listed {
		return person, nil
	}
	if settings.Claim == "email" {
		name = lowerASCII(name)
		for _, address := range slices.Sorted(maps.Keys(settings.People)) {
			if lowerASCII(address) == name {
				return settings.People[address], nil
			}
		}
	}
	if len(settings.People) > 0 {
		return "", problem.Forbidden.Errorf("%q is not listed in console.oidc.people", name)
	}
	return name, nil
}

// lowerASCII leaves other letters alone: the Kelvin sign must not become a k.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
