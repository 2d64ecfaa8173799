package exchange

import (
	"bytes"
	"mime"
	"net/http"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var textual = regexp.MustCompile(`^text/|[/+](json|xml|yaml)$|^application/(x-)?(javascript|ndjson|yaml|toml|csv|www-form-urlencoded)$`)

// Media is what a reply says that its body is. Either field may be empty.
type Media struct{ Type, Charset string }

// MediaOf reads a reply's Content-Type.
func MediaOf(resp *http.Response) Media {
	kind, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return Media{Type: kind, Charset: params["charset"]}
}

// IsText reports whether the type is one of text. Some servers add a charset to any type, so that says nothing.
func (m Media) IsText() bool { return textual.MatchString(m.Type) }

// Decode turns text into UTF-8, as its byte order mark or else its charset says. Text with neither,
// or with a charset that the Encoding Standard does not know, is UTF-8 already.
// Exact is false if some of the bytes are no text in that encoding.
func (m Media) Decode(data []byte) (text []byte, exact bool) {
	declared, err := htmlindex.Get(m.Charset)
	// Many servers call all text ASCII or Latin-1. Text that really is Latin-1 is almost never valid UTF-8.
	mislabelled := declared == charmap.Windows1252 && utf8.Valid(data)
	if err != nil || declared == unicode.UTF8 || mislabelled {
		declared = encoding.Nop
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), data)
	// A decoder writes U+FFFD for what it cannot read.
	replaced := bytes.ContainsRune(text, utf8.RuneError) && !bytes.HasSuffix(data, text)
	return text, err == nil && utf8.Valid(text) && !replaced
}
