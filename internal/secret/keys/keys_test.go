package keys_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"behest/internal/secret/keys"
)

func TestLoad(t *testing.T) {
	key, path := keys.NewMaster(), filepath.Join(t.TempDir(), "key")
	for text, sound := range map[string]bool{key.Text() + "\r\n": true, "": false, key.Text()[2:]: false, key.Text() + "00": false, "z" + key.Text()[1:]: false} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := keys.LoadMaster(path); (err == nil) != sound || (got == key) != sound {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// A change to the derivation would lock every home out of its own data.
func TestDerivationIsFixed(t *testing.T) {
	if got := (keys.Master{}).For("vault").Text(); got != "3f4fdc570658d8954fe3e004d8ad857c36d04e9a3fc458f25dcc47fe55b848dc" {
		t.Errorf("got %s", got)
	}
}

func TestABoxOpensOnlyUnderItsKeyAndName(t *testing.T) {
	key, plain := keys.New(), []byte("plain text")
	box := key.For("one").Box()
	sealed := box.Seal("name", plain)
	if got, err := box.Open("name", sealed); err != nil || !bytes.Equal(got, plain) || bytes.Equal(sealed, box.Seal("name", plain)) {
		t.Fatalf("%x opened to %q, %v", sealed, got, err)
	}
	for what, open := range map[string]func() ([]byte, error){
		"another name":    func() ([]byte, error) { return box.Open("other", sealed) },
		"another purpose": func() ([]byte, error) { return key.For("two").Box().Open("name", sealed) },
		"a cut box":       func() ([]byte, error) { return box.Open("name", sealed[1:]) },
		"nothing":         func() ([]byte, error) { return box.Open("name", nil) },
	} {
		if _, err := open(); err == nil {
			t.Errorf("%s opened", what)
		}
	}
}

func TestATagBindsEachFieldAndItsPlace(t *testing.T) {
	key := keys.New()
	seen := map[string][]string{keys.New().Tag("ab", "c"): {"under another key"}}
	for _, fields := range [][]string{{"ab", "c"}, {"a", "bc"}, {"abc"}, {"abc", ""}, {"", "abc"}, {"c", "ab"}, {"ab\x01c"}, {"\xff"}, {"\xfe"}, {""}, nil} {
		tag := key.Tag(fields...)
		if other, taken := seen[tag]; taken {
			t.Errorf("%q has the tag of %q", fields, other)
		}
		if !keys.SameTag(tag, key.Tag(fields...)) {
			t.Errorf("the tag of %q changes", fields)
		}
		seen[tag] = fields
	}
}
