package keys

import (
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
)

// Tag authenticates a list of fields. No other list has the same tag, however its text is divided.
func (k Key) Tag(fields ...string) string {
	var data []byte
	for _, field := range fields {
		data = binary.AppendUvarint(data, uint64(len(field)))
		data = append(data, field...)
	}
	return base64.RawStdEncoding.EncodeToString(k.Sum(data))
}

// SameTag compares two tags in constant time.
func SameTag(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }
