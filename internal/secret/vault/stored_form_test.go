package vault

import (
	"testing"

	"behest/internal/golden"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "vault-login", login{})
}
