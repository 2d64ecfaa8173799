package http

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/connector/skim"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

type bodyKind int

const (
	noBody bodyKind = iota
	jsonBody
	textBody
	binaryBody
)

// content is a reply's body. One that cannot be read has an err, and the kind noBody.
type content struct {
	kind  bodyKind
	value any
	// data is the body, in UTF-8 if it is text. Of one that is too large, it is the beginning.
	data []byte
	// raw is the whole body as it came.
	raw []byte
	err error
	// brokenOff means that the server ended the body in the middle of a JSON object.
	brokenOff bool
}

// readContent makes a value of a body without changing it. Servers often give a wrong type, so JSON
// is known by its text, and text of another type by being valid UTF-8.
func readContent(call connector.Call, resp *http.Response) content {
	raw, err := exchange.Read(call, resp, operation.MaxResult)
	if err != nil || len(raw) == 0 {
		return content{data: raw, err: err}
	}
	if err := call.MakeRoomFor(raw); err != nil {
		return content{err: err}
	}
	body := parseContent(raw, exchange.MediaOf(resp))
	body.raw = raw
	return body
}

func parseContent(raw []byte, media exchange.Media) content {
	text := raw
	exact := utf8.Valid(raw)
	if media.IsText() {
		text, exact = media.Decode(raw)
	}
	trimmed := skim.Trim(text)
	parsed, err := value.Parse(trimmed)
	switch {
	case exact && err == nil && parsed != nil:
		return content{kind: jsonBody, value: parsed, data: trimmed}
	case err != nil && claimsJSON(media, trimmed):
		why := strings.ToValidUTF8(fmt.Sprintf("it is not JSON with one meaning (%.300v)", err), "?")
		return content{
			data:      trimmed,
			brokenOff: skim.BreaksOff(trimmed),
			err:       &connector.Unreadable{Why: why, Fix: connector.FixUpstream, Raw: raw},
		}
	case exact && (media.IsText() || bytes.IndexByte(text, 0) < 0):
		return content{kind: textBody, value: string(text), data: text}
	}
	return content{kind: binaryBody, data: raw, value: describeBinary(raw, media.Type)}
}

// claimsJSON reports whether a body is meant as one JSON object or list. Some servers give that type
// to plain text, or to a JSON value on each line, and those are text.
func claimsJSON(media exchange.Media, text []byte) bool {
	if !jsonMedia.MatchString(media.Type) || len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return false
	}
	first, _, more := bytes.Cut(text, []byte("\n"))
	if !more {
		return true
	}
	_, err := value.Parse(first)
	return err != nil
}

// headerText reads a header's value, which is Latin-1 unless it is valid UTF-8.
func headerText(raw string) string {
	if utf8.ValidString(raw) {
		return raw
	}
	text, _ := charmap.ISO8859_1.NewDecoder().String(raw)
	return text
}
