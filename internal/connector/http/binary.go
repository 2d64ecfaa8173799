package http

import (
	"encoding/base64"
	"maps"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// binaryValue is how a result holds a body that is not text.
func binaryValue(raw []byte, mediaType any) object {
	return object{
		"base64":       base64.StdEncoding.EncodeToString(raw),
		"content_type": mediaType,
		"size":         value.Int(int64(len(raw))).Number(),
	}
}

// ScrubBinary removes secrets, in place, from the binary body that a result may hold. It is for
// whoever knows more secrets than [Options.Scrub] did, since the gate sees only that body's base64.
func ScrubBinary(result operation.Result, scrub func(string) string) {
	fields := as[object](result.Structured)
	for _, body := range []object{fields, as[object](fields["body"])} {
		raw, err := base64.StdEncoding.DecodeString(as[string](body["base64"]))
		if err != nil {
			continue
		}
		if clean := scrub(string(raw)); clean != string(raw) {
			maps.Copy(body, binaryValue([]byte(clean), body["content_type"]))
		}
	}
}
