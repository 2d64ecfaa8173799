package vault

import "testing"

func TestUnfinished(t *testing.T) {
	v := &Vault{secrets: map[string]string{}}
	v.learn("key", "s3cret-value")
	for text, want := range map[string]bool{"": false, "it is s": true, "s3cret-valu": true, "s3cret-value": false, "s3cret.": false, "733363": true} {
		if v.Unfinished(text) != want {
			t.Errorf("Unfinished(%q) is not %v", text, want)
		}
	}
}
