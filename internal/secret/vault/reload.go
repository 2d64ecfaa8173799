package vault

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"behest/internal/store"
)

// Reload reads the credentials again, since another node may have changed them.
func (v *Vault) Reload() error {
	v.changing.Lock()
	defer v.changing.Unlock()
	var name string
	var sealed []byte
	found := map[string]string{}
	err := store.Each(v.store, `SELECT name, secret FROM credentials`, nil, []any{&name, &sealed}, func() error {
		found[name] = string(sealed)
		if v.read[name] == found[name] {
			return nil
		}
		secret, err := v.box.Open("credential "+name, sealed)
		if err != nil {
			return err
		}
		if strings.HasPrefix(name, loginPrefix) {
			return v.openLogin(name, secret)
		}
		v.learn(name, string(secret))
		return nil
	})
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.read = found
	maps.DeleteFunc(v.secrets, func(name, _ string) bool { return found[name] == "" })
	return nil
}

// Marks changes whenever one of these credentials does, or a person replaces one of these logins. It gives none away.
func (v *Vault) Marks(names []string) string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	sum := sha256.New()
	for _, name := range names {
		if strings.HasPrefix(name, loginPrefix) {
			fmt.Fprintf(sum, "%q", v.logins[name].Session)
		} else {
			fmt.Fprintf(sum, "%q", v.secrets[name])
		}
	}
	return string(sum.Sum(nil))
}

func (v *Vault) session(name, by string) string {
	if by != "" {
		return rand.Text()
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.logins[name].Session
}
