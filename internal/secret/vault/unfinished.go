package vault

import "strings"

// Unfinished reports whether text ends in the beginning of a known secret, so
// that a stream must see what follows before it can be scrubbed.
func (v *Vault) Unfinished(text string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for form := range v.forms {
		for i := max(0, len(text)-len(form)+1); i < len(text); i++ {
			if text[i] == form[0] && strings.HasPrefix(form, text[i:]) {
				return true
			}
		}
	}
	return false
}
