package value

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Size is the length of a value as JSON, but for escapes. It is far cheaper than [Text].
func Size(v any) (size int) {
	switch v := v.(type) {
	case nil:
		return len("null")
	case bool:
		return len(strconv.FormatBool(v))
	case string:
		return len(v) + len(`""`)
	case Number:
		return len(v)
	case []any:
		for _, item := range v {
			size += Size(item) + len(",")
		}
	case map[string]any:
		for key, field := range v {
			size += len(key) + len(`"":,`) + Size(field)
		}
	default:
		return len(Text(v))
	}
	return max(size+1, len("[]"))
}

// EncodedSize is the length of what [Encode] writes for a value. Once that is past most, it gives some length
// past most without looking further, so it is safe for a value that holds one large part many times.
func EncodedSize(v any, most int) (size int) {
	switch v := v.(type) {
	case string:
		return quotedSize(v)
	case []any:
		for _, item := range v {
			size += EncodedSize(item, most-size) + len(",")
			if size > most {
				break
			}
		}
	case map[string]any:
		for key, field := range v {
			size += quotedSize(key) + len(":,")
			size += EncodedSize(field, most-size)
			if size > most {
				break
			}
		}
	default:
		return Size(v)
	}
	return max(size+1, len("[]"))
}

func quotedSize(text string) int {
	size := len(text) + len(`""`)
	for i, r := range text {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t' || r == '\b' || r == '\f':
			size++
		case r < ' ':
			size += len(`\u0000`) - 1
		case r < '\u2028':
		case r == '\u2028' || r == '\u2029':
			size += len(`\u2028`) - len("\u2028")
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			size += len(`\ufffd`) - 1
		}
	}
	return size
}

// Digits is at least the count of digits that a number has when it is written with no exponent.
func Digits(n Number) int {
	for i := range len(n) {
		if n[i] != 'e' && n[i] != 'E' {
			continue
		}
		exponent, _ := strconv.ParseInt(string(n[i+1:]), 10, 16) // One that is out of range is read as the nearest in it.
		return i + int(max(exponent, -exponent))
	}
	return len(n)
}
