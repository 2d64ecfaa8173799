package vault

import "behest/internal/kernel/credential"

// Scrub replaces every known secret in text with a mark that names it. Text
// that merely looks like a secret passes.
func (v *Vault) Scrub(text string) string { return v.scrubber.Scrub(v.tokens.scrub(text)) }

// Unfinished reports whether text ends in the beginning of a known secret, so
// that a stream must see what follows before it can be scrubbed.
func (v *Vault) Unfinished(text string) bool { return v.scrubber.Unfinished(text) }

func (v *Vault) learn(name, secret string) {
	v.scrubber.Add(secret, credential.Mark(name))
	v.mu.Lock()
	defer v.mu.Unlock()
	v.secrets[name] = secret
}

// Conceal has a secret that was written in the operator's file scrubbed, as a stored one is. No name resolves to it.
func (v *Vault) Conceal(secret string) {
	if !v.scrubber.Knows(secret) {
		v.scrubber.Add(secret, credential.LiteralMark)
	}
}
