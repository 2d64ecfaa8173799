package config

import "behest/internal/load/syntax"

// Signals is a stream of OpenID Shared Signals about a connector's account.
type Signals struct {
	Issuer, Audience string
	// Subjects are the identifiers of the account. They add to what its OAuth login knows.
	Subjects []string
	// KeysURL is where the transmitter's keys are. Without it, Keys is a key set.
	KeysURL, Keys string
}

func (r *reader) sharedSignals(n *syntax.Node) *Signals {
	if !r.Object(n, "issuer!", "audience!", "jwks_url", "jwks_file", "subject") {
		return nil
	}
	s := &Signals{
		Issuer:   r.Text(n.Get("issuer")),
		Audience: r.Text(n.Get("audience")),
		Subjects: r.Texts(n.Get("subject")),
		KeysURL:  r.address(n.Get("jwks_url")),
	}
	keys := r.OneKey(n, "jwks_url", "jwks_file")
	switch {
	case keys == nil:
	case keys.Name == "jwks_file" && r.Text(keys) != "":
		text, _ := r.Referenced(keys)
		s.Keys = syntax.Text(text)
	case holdsCredential(s.KeysURL):
		r.Fail(keys, "write it out", "public keys are fetched with no credential")
	}
	return s
}
