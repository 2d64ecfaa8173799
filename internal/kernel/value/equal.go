package value

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
)

// Equal compares two values. Numbers compare by value; "5" is not 5.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case Number:
		b, ok := b.(Number)
		return ok && (a == b || Key(a) == Key(b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	}
	return a == b
}

// Key is the same string for two values exactly when they are [Equal].
func Key(v any) string { return string(appendKey(make([]byte, 0, Size(v)*9/8), v)) }

func appendKey(key []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(key, v)
	case string:
		key = append(key, 's')
		key = strconv.AppendInt(key, int64(len(v)), 10)
		key = append(key, ':')
		return append(key, v...)
	case Number:
		if d, err := ParseDecimal(string(v)); err == nil {
			v = Number(d.Reduced().String())
		}
		key = append(key, '#')
		key = append(key, v...)
		return append(key, ';')
	case []any:
		key = append(key, '[')
		for _, item := range v {
			key = appendKey(key, item)
		}
		return append(key, ']')
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			key = appendKey(key, name)
			key = appendKey(key, v[name])
		}
		return append(key, '}')
	}
	return append(key, 'n')
}

// Digest names a version of something by its content.
func Digest(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:16])
}

// Size is the length of a value as JSON, but for escapes. It is far cheaper than [Text].
func Size(v any) (size int) {
	switch v := v.(type) {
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
