package load

import "strings"

// Signals is a stream of OpenID Shared Signals about a connector's account.
type Signals struct {
	Issuer, Audience string
	// Subjects are the identifiers of the account. They add to what its OAuth login knows.
	Subjects []string
	// KeysURL is where the transmitter's keys are. Without it, Keys is a key set.
	KeysURL, Keys string
}

func (g *grants) sharedSignals(n *node) *Signals {
	if !g.object(n, "issuer!", "audience!", "jwks_url", "jwks_file", "subject") {
		return nil
	}
	s := &Signals{Issuer: g.text(n.get("issuer")), Audience: g.text(n.get("audience")), Subjects: g.texts(n.get("subject")), KeysURL: g.address(n.get("jwks_url"))}
	if keys := g.oneKey(n, "jwks_url", "jwks_file"); keys != nil && keys.name == "jwks_file" && g.text(keys) != "" {
		text, _ := g.other(keys)
		s.Keys = Text(text)
	} else if strings.Contains(s.KeysURL, "credential://") {
		g.fail(keys, "write it out", "public keys are fetched with no credential")
	}
	return s
}
