package vault

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"behest/internal/kernel/value"
)

// Scrub replaces every known secret in text with a mark that names it. Text
// that merely looks like a secret passes.
func (v *Vault) Scrub(text string) string {
	text = v.lent.scrub(text)
	v.mu.RLock()
	scrubber := v.scrubber
	v.mu.RUnlock()
	if scrubber == nil {
		return text
	}
	return scrubber.Replace(text)
}

func (v *Vault) learn(name, secret string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.secrets[name] = secret
	v.mark(secret, "[secret "+name+"]")
}

// Conceal has a secret that was written in the operator's file scrubbed, as a stored one is. No name resolves to it.
func (v *Vault) Conceal(secret string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.forms[secret] == "" {
		v.mark(secret, "[secret in behest.yaml]")
	}
}

// mark has each form of a secret replaced. Its caller holds the lock.
func (v *Vault) mark(secret, mark string) {
	for _, form := range forms(secret) {
		v.forms[form] = mark
	}
	// Longest first, so that a secret which begins with another goes whole.
	longest := slices.SortedFunc(maps.Keys(v.forms), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range longest {
		pairs = append(pairs, form, v.forms[form])
	}
	v.scrubber = strings.NewReplacer(pairs...)
}

// forms lists the ways in which a server commonly echoes a secret.
func forms(secret string) []string {
	// fragment is the shortest piece of a secret that is not taken for ordinary text.
	const fragment = 8
	plain := value.Text(secret)
	guarded, _ := json.Marshal(secret)
	plain = plain[1 : len(plain)-1]
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(plain)) {
		if unit < 0x80 {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	all := []string{secret, plain, string(guarded[1 : len(guarded)-1]), ascii.String(),
		strings.ReplaceAll(plain, "/", `\/`), strings.ReplaceAll(ascii.String(), "/", `\/`), html.EscapeString(secret),
		url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"), hex.EncodeToString([]byte(secret))}
	pieces := strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		pieces = append(pieces, encoding.EncodeToString([]byte(secret)))
		// Inside longer base64, as in a Basic header, it may start at any of three offsets.
		for skip := range 3 {
			pieces = append(pieces, encoding.EncodeToString([]byte(secret[skip:skip+(len(secret)-skip)/3*3])))
		}
	}
	for _, piece := range pieces {
		if piece = strings.TrimSpace(piece); len(piece) >= fragment && !strings.HasPrefix(piece, "-----") {
			all = append(all, piece)
		}
	}
	return all
}
