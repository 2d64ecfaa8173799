package credential

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"behest/internal/kernel/value"
)

// shortestPiece is the shortest piece of a secret that is not taken for ordinary text.
const shortestPiece = 8

// Forms lists the ways in which a server commonly echoes a secret.
func Forms(secret string) []string {
	inJSON := unquoted(value.Text(secret))
	inASCII := escapeNonASCII(inJSON)
	htmlSafe, _ := json.Marshal(secret) // A string always can be encoded.
	inQuery := url.QueryEscape(secret)
	forms := []string{
		secret,
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		inASCII, strings.ReplaceAll(inASCII, "/", `\/`),
		unquoted(string(htmlSafe)),
		html.EscapeString(secret),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(secret),
		hex.EncodeToString([]byte(secret)),
	}
	for _, piece := range pieces(secret) {
		piece = strings.TrimSpace(piece)
		// The first and last lines of a PEM block are the same for every key.
		if len(piece) >= shortestPiece && !strings.HasPrefix(piece, "-----") {
			forms = append(forms, piece)
		}
	}
	return forms
}

// pieces gives a secret's lines, and its base64.
func pieces(secret string) []string {
	all := strings.FieldsFunc(secret, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(secret)))
		// Inside longer base64, as in a Basic header, it may start at any of three offsets.
		for skip := range min(3, len(secret)) {
			wholeGroups := (len(secret) - skip) / 3 * 3
			all = append(all, encoding.EncodeToString([]byte(secret[skip:skip+wholeGroups])))
		}
	}
	return all
}

func unquoted(quoted string) string { return quoted[1 : len(quoted)-1] }

func escapeNonASCII(text string) string {
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}
