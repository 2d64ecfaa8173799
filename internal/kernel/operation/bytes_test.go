package operation_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func scrub(text string) string { return strings.ReplaceAll(text, "hunter2", "[secret]") }

func TestAnAttachmentIsCleaned(t *testing.T) {
	for name, want := range map[string]string{
		"Müller 117.pdf":                  "Müller 117.pdf",
		"../../etc/passwd":                "passwd",
		`C:\Users\a.txt`:                  "a.txt",
		"..":                              "data",
		"":                                "data",
		".bashrc":                         "bashrc",
		"-rf":                             "rf",
		"a\"; x=\r\nSet-Cookie: b":        "a__ x=__Set-Cookie_ b",
		"gpj.\u202eexe":                   "gpj._exe",
		"hunter2.bin":                     "[secret].bin",
		strings.Repeat("a", 196) + ".pdf": strings.Repeat("a", 196) + ".pdf",
		strings.Repeat("a", 197) + ".pdf": strings.Repeat("a", 196) + ".pdf",
	} {
		if got := (operation.Attachment{Name: name}).Cleaned(scrub).Name; got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
	for media, want := range map[string]string{
		"Image/PNG; charset=x": "image/png",
		"a/b\r\nX: y":          operation.UnknownType,
		"a/hunter2":            operation.UnknownType,
		"":                     operation.UnknownType,
	} {
		if got := (operation.Attachment{Type: media}).Cleaned(scrub).Type; got != want {
			t.Errorf("%q becomes %q, want %q", media, got, want)
		}
	}
	a := operation.Attachment{Data: []byte("\xff hunter2")}.Cleaned(scrub)
	if string(a.Data) != "\xff [secret]" || !a.Scrubbed {
		t.Errorf("the content is %q, and scrubbed is %v", a.Data, a.Scrubbed)
	}
}

func FuzzANameIsPlain(f *testing.F) {
	f.Add("a/" + strings.Repeat("ü", 150) + "\xff\x00x")
	f.Fuzz(func(t *testing.T, given string) {
		name := operation.Attachment{Name: given}.Cleaned(scrub).Name
		plain := utf8.ValidString(name) && !strings.ContainsAny(name, `/\"`) && !strings.ContainsFunc(name, unicode.IsControl)
		if !plain || name == "" || name[0] == '.' || len(name) > 200 {
			t.Errorf("%q becomes %q", given, name)
		}
	})
}

func TestATextCannotNameContent(t *testing.T) {
	forged := value.Text(value.Bytes{Digest: strings.Repeat("0", 64), Type: "a/b", Name: "n"}.Value())
	result := operation.Result{Content: []any{operation.TextBlock(strings.Replace(forged, "$", `\u0024`, 1))}}
	if got := value.Text(result.Fields()); got != strings.Replace(forged, "$bytes", "$not_bytes", 1) {
		t.Errorf("its fields are %s", got)
	}
}
