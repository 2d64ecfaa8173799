package operation

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"behest/internal/kernel/value"
)

// Limits on bytes values.
const (
	// MaxBytes bounds the content of one.
	MaxBytes = 8 << 20
	// MaxBytesValues bounds those that one call sends, or one program returns.
	MaxBytesValues = 100

	maxBytesName = 200
)

// BytesField is the field of a result that holds the value of its [Attachment].
const BytesField = "bytes"

// UnknownType is the media type of content that nobody has named a better one for.
const UnknownType = "application/octet-stream"

// ErrTooManyBytes marks content past MaxBytes.
var ErrTooManyBytes = fmt.Errorf("it is larger than %d MiB, the most that a bytes value holds", MaxBytes>>20)

// Attachment is content on its way to becoming a bytes value. Its type and name are its sender's word.
type Attachment struct {
	Data       []byte
	Type, Name string
	// Scrubbed is set by [Attachment.Cleaned].
	Scrubbed bool
}

var mediaType = regexp.MustCompile(`^[a-z0-9][a-z0-9_.+-]{0,126}/[a-z0-9][a-z0-9_.+-]{0,126}$`)

// Cleaned is a with no known secret in it, and with a type and a name that are harmless in a header, a path or a terminal.
func (a Attachment) Cleaned(scrub func(string) string) Attachment {
	text := string(a.Data)
	if clean := scrub(text); clean != text {
		a.Data = []byte(clean)
		a.Scrubbed = true
	}
	media, _, _ := strings.Cut(scrub(a.Type), ";")
	a.Type = strings.ToLower(strings.TrimSpace(media))
	if !mediaType.MatchString(a.Type) {
		a.Type = UnknownType
	}
	a.Name = plainFileName(scrub(a.Name))
	return a
}

// plainFileName keeps the end of a path's last element, where its extension is.
func plainFileName(path string) string {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || strings.ContainsRune(`"<>:|?*;%`, r) {
			return '_'
		}
		return r
	}, name)
	name = strings.ToValidUTF8(name[max(0, len(name)-maxBytesName):], "")
	return cmp.Or(strings.TrimRight(strings.TrimLeft(name, " .-"), " ."), "data")
}

// BytesIn lists the values whose content a call with these arguments sends.
func (s *Spec) BytesIn(args map[string]any) []value.Bytes {
	var found []value.Bytes
	for _, name := range s.Bytes {
		found = append(found, value.FindBytes(args[name])...)
	}
	return found
}
