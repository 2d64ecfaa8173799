package files

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"behest/internal/kernel/value"
)

// documents are the files most often taken for text, by their first bytes.
var documents = []struct{ start, advice string }{
	{"%PDF-", "it is a PDF, not text; get the data as CSV or text, or read it with format: bytes for a program step to extract"},
	{"PK\x03\x04", "it is an Excel workbook (.xlsx) or another ZIP file, not text; save the sheet as CSV, or unpack the archive"},
	{officeStart, "it is an older or password-protected Office file such as an .xls, not text; save the sheet as CSV"},
}

const (
	utf8Name    = "utf-8"
	defaultName = "windows-1252"
	fixEncoding = "give its encoding, such as encoding: windows-1250, macintosh or shift_jis, or save it as UTF-8"
)

// garbled finds what other encodings turn into when they are read as Windows-1252: UTF-8's pairs and
// triples, whole words in another script, unassigned bytes, and a sign in the middle of a word.
var garbled = regexp.MustCompile(`[ÂÃÄÅ][^\x00-\x7fÀ-ÿ]|â[€‚]` +
	`|[^\x00-\x7f]{4}` +
	`|[\x{80}-\x{9f}\x{fffd}]` +
	`|\pL[³¹¼¾¿±§ˆ†‡]\pL|\pL[ŠŒŽŸ]\p{Ll}`)

// decodeText gives a file as text, in the encoding that its byte-order mark or else label names. With neither,
// the library tells UTF-8 from Windows-1252, and assumed names the latter if the text depends on that choice.
func decodeText(data []byte, label string) (text, assumed string, err error) {
	for _, document := range documents {
		if bytes.HasPrefix(data, []byte(document.start)) {
			return "", "", errors.New(document.advice)
		}
	}
	contentType := "text/plain"
	if label != "" {
		known, name := charset.Lookup(label)
		if known == nil {
			return "", "", fmt.Errorf("there is no encoding %s; "+
				"give one such as utf-8, utf-16le, windows-1252, iso-8859-2 or shift_jis", value.Brief(label))
		}
		contentType += "; charset=" + name
	}
	encoding, name, certain := charset.DetermineEncoding(sample(data), contentType)
	decoded, err := encoding.NewDecoder().Bytes(data)
	if err != nil {
		return "", "", fmt.Errorf("%w; %s", err, fixEncoding)
	}
	text = strings.TrimPrefix(string(decoded), "\ufeff")
	if at := strings.IndexByte(text, 0); at >= 0 && label == "" {
		return "", "", fmt.Errorf("line %d holds a NUL, so this is not text, or is UTF-16 with no byte-order mark; "+
			"for that, give encoding: utf-16le", lineAfter(text[:at]))
	}
	if line := firstBadLine(data, text, name); line > 0 && (certain || name == utf8Name) {
		return "", "", fmt.Errorf("line %d is not %s text; %s", line, strings.ToUpper(name), fixEncoding)
	}
	if certain || name != defaultName || len(text) == len(data) {
		return text, "", nil
	}
	if at := garbled.FindStringIndex(text); at != nil {
		return "", "", fmt.Errorf("the file is not UTF-8, and as Windows-1252 line %d would hold %q; "+
			"if that is right, give encoding: windows-1252; if not, %s",
			lineAfter(text[:at[0]]), text[at[0]:at[1]], fixEncoding)
	}
	return text, name, nil
}

// sample leaves out most of the ASCII, which is the same in each encoding. The library looks at only 1,024 bytes,
// obeys any HTML meta tag in them, and ignores the last character.
func sample(data []byte) []byte {
	var kept []byte
	for i := 0; i < len(data) && len(kept) < 1024; i++ {
		if i == 0 || data[i] >= utf8.RuneSelf || data[i-1] >= utf8.RuneSelf {
			kept = append(kept, data[i])
		}
	}
	return append(kept, ' ')
}

// firstBadLine numbers the first line with bytes that the named encoding does not have, or gives 0.
func firstBadLine(data []byte, text, name string) int {
	if name != utf8Name {
		if before, _, found := strings.Cut(text, string(utf8.RuneError)); found {
			return lineAfter(before)
		}
		return 0
	}
	// UTF-8 may hold the replacement character itself.
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return lineAfter(string(data[:at]))
		}
		at += size
	}
	return 0
}

// lineAfter numbers the line on which start ends, whichever line ends it has.
func lineAfter(start string) int {
	return 1 + strings.Count(start, "\n") + strings.Count(start, "\r") - strings.Count(start, "\r\n")
}
