package value

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Equal compares two values. Numbers compare by value; "5" is not 5.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && a == b
	case Number:
		b, ok := b.(Number)
		return ok && (a == b || equalNumbers(a, b))
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	}
	return a == b
}

func equalNumbers(a, b Number) bool {
	x, err := ParseDecimal(string(a))
	if err != nil {
		return false
	}
	y, err := ParseDecimal(string(b))
	return err == nil && x.Cmp(y) == 0
}

// Key is the same string for two values exactly when they are [Equal].
func Key(v any) string {
	w := keyWriter{key: make([]byte, 0, Size(v)*9/8+8)}
	w.write(v)
	return string(w.key)
}

// DigestOfKey is Digest(prefix + Key(v)). It holds little of the key at a time: that of a number can be 200 times its JSON.
func DigestOfKey(prefix string, v any) string {
	sum := sha256.New()
	w := keyWriter{key: append(make([]byte, 0, 256), prefix...), out: sum}
	w.write(v)
	w.flush()
	return hex.EncodeToString(sum.Sum(nil)[:digestBytes])
}

// keyWriter builds a [Key]. If it has an out, it passes the key on in pieces.
type keyWriter struct {
	key []byte
	out io.Writer
	// names holds the sorted keys of each object that is being written.
	names []string
}

func (w *keyWriter) flush() {
	_, _ = w.out.Write(w.key) // A hash cannot fail.
	w.key = w.key[:0]
}

func (w *keyWriter) write(v any) {
	const piece = 4 << 10
	if w.out != nil && len(w.key) > piece {
		w.flush()
	}
	switch v := v.(type) {
	case bool:
		w.key = strconv.AppendBool(w.key, v)
	case string:
		w.writeString(v)
	case Number:
		w.key = append(w.key, '#')
		w.key = append(w.key, reduced(v)...)
		w.key = append(w.key, ';')
	case []any:
		w.key = append(w.key, '[')
		for _, item := range v {
			w.write(item)
		}
		w.key = append(w.key, ']')
	case map[string]any:
		w.writeObject(v)
	default:
		w.key = append(w.key, 'n')
	}
}

func (w *keyWriter) writeString(text string) {
	w.key = append(w.key, 's')
	w.key = strconv.AppendInt(w.key, int64(len(text)), 10)
	w.key = append(w.key, ':')
	w.key = append(w.key, text...)
}

func (w *keyWriter) writeObject(object map[string]any) {
	outer := len(w.names)
	for name := range object {
		w.names = append(w.names, name)
	}
	names := w.names[outer:]
	slices.Sort(names)
	w.key = append(w.key, '{')
	for _, name := range names {
		w.writeString(name)
		w.write(object[name])
	}
	w.key = append(w.key, '}')
	w.names = w.names[:outer]
}

// reduced writes a number with no exponent, and no zeros at the end of its fraction.
func reduced(n Number) string {
	text := string(n)
	if isPlain(text) && text[0] != '-' && !strings.Contains(text, ".") {
		return text
	}
	d, err := ParseDecimal(text)
	if err != nil {
		return text
	}
	text = d.String()
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if d.Sign() == 0 {
		return "0"
	}
	return text
}

const digestBytes = 16

// Digest names a version of something by its content.
func Digest(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:digestBytes])
}
