package http

import (
	"encoding/base64"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// maxBase64 is the largest body whose base64 fits a result, with room for the other fields.
const maxBase64 = 5 << 20

// describeBinary is what a result says of a body that is not text, beside its bytes value.
func describeBinary(raw []byte, mediaType string) object {
	return object{"content_type": mediaType, "size": value.Int(int64(len(raw))).Number()}
}

// setBase64 puts a body that has been scrubbed into its description, if it fits. The gate could not scrub the base64.
func setBase64(described object, clean string) {
	if len(clean) > maxBase64 {
		delete(described, "base64")
		return
	}
	described["base64"] = base64.StdEncoding.EncodeToString([]byte(clean))
	described["size"] = value.Int(int64(len(clean))).Number()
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
			setBase64(body, clean)
		}
	}
}
