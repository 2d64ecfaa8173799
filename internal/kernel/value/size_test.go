package value_test

import (
	"testing"

	"behest/internal/kernel/value"
)

func TestSizeIsTheLengthOfJSONWithNoEscapes(t *testing.T) {
	for _, text := range []string{`null`, `true`, `-1.50`, `"é"`, `[]`, `{}`, `[1,"a",[]]`, `{"a":{"b":false},"c":[null]}`} {
		if v, _ := value.Parse([]byte(text)); value.Size(v) != len(text) {
			t.Errorf("%s has the size %d", text, value.Size(v))
		}
	}
}

func FuzzEncodedSize(f *testing.F) {
	for _, text := range []string{"", "a\"\\\n\r\t\b\f\x00\x7f", "é\u2028\u2029\ufffd\xff<>&😀"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v := map[string]any{text: []any{text, nil, true, false, value.Number("1.5"), []any{}, map[string]any{}}}
		want := len(value.Text(v))
		if got := value.EncodedSize(v, want); got != want {
			t.Errorf("%q has the size %d, want %d", text, got, want)
		}
		if got := value.EncodedSize(v, want-1); got < want {
			t.Errorf("%q passes for %d bytes", text, got)
		}
	})
}

func TestEncodedSizeStopsAtItsLimit(t *testing.T) {
	var v any = "text"
	for range 60 {
		v = []any{v, map[string]any{"again": v}}
	}
	if size := value.EncodedSize(v, 1000); size <= 1000 || size > 2000 {
		t.Errorf("got %d", size)
	}
}

func FuzzKeyOfANumber(f *testing.F) {
	for _, text := range []string{"0", "-0", "-0.00", "0e5", "100", "-100", "1.500", "10.0", "1e3", "1200e-2", "1E-7", "123456789012345678901234567890.10"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := value.Parse([]byte(text))
		n, isNumber := v.(value.Number)
		if err != nil || !isNumber {
			return
		}
		d, _ := value.AsDecimal(n)
		written := d.Reduced().String()
		if got := value.Key(n); got != "#"+written+";" || value.Digits(n)+len("-0.") < len(written) {
			t.Errorf("%s has the key %s and %d digits, want %s", text, got, value.Digits(n), written)
		}
	})
}

func TestTheDigestOfAKeyIsTheSameInPieces(t *testing.T) {
	v, _ := value.Parse(rows(`{"b":{"z":1e1000,"y":[null]},"a":"text","c":{"x":true}}`, 50))
	if got, want := value.DigestOfKey("op", v), value.Digest("op"+value.Key(v)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
