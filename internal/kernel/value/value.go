// Package value holds exact JSON values. A value is nil, a bool, a string, a
// [Number], a []any or a map[string]any, and is never changed once made.
// Start at [Parse].
package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply lists and objects may nest.
const MaxDepth = 64

// Number is a JSON number as it was written.
type Number = json.Number

// MaxFootprint is the most memory that a parsed value may take, by [FootprintOfJSON].
const MaxFootprint = 128 << 20

// ErrTooLarge is for JSON that is past [MaxFootprint].
var ErrTooLarge = fmt.Errorf("the value has too many parts: once read it would be past the limit of %d MiB of memory", MaxFootprint>>20)

// Parse reads one JSON value. It refuses one that is past [MaxFootprint], before it takes the memory, and whatever
// two parsers might read differently: duplicate keys, invalid UTF-8, and anything after the value.
func Parse(data []byte) (any, error) {
	// No byte of JSON takes more than this.
	const mostPerByte = 100
	if len(data) > MaxFootprint/mostPerByte && FootprintOfJSON(data) > MaxFootprint {
		return nil, ErrTooLarge
	}
	return ParseAnySize(data)
}

// ParseAnySize is [Parse] with no limit of memory. It is for what neither an agent nor an upstream wrote.
func ParseAnySize(data []byte) (any, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	v, err := Read(dec)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("there is no JSON value")
	}
	if err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON value")
	}
	return v, nil
}

// Read takes the next value from a decoder.
func Read(dec *jsontext.Decoder) (any, error) { return parse(dec, 0) }

func parse(dec *jsontext.Decoder, depth int) (any, error) {
	tok, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch tok.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return tok.Bool(), nil
	case '"':
		return tok.String(), nil
	case '0':
		text := tok.String()
		_, err := ParseDecimal(text)
		return Number(text), err
	}
	if depth >= MaxDepth {
		return nil, fmt.Errorf("the value nests more than %d deep", MaxDepth)
	}
	if tok.Kind() == '[' {
		return parseList(dec, depth)
	}
	return parseObject(dec, depth)
}

// parseList reads what follows a list's opening bracket.
func parseList(dec *jsontext.Decoder, depth int) (any, error) {
	list := []any{}
	for dec.PeekKind() != ']' {
		item, err := parse(dec, depth+1)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := dec.ReadToken()
	return list, err
}

// parseObject reads what follows an object's opening brace.
func parseObject(dec *jsontext.Decoder, depth int) (any, error) {
	object := map[string]any{}
	for dec.PeekKind() != '}' {
		tok, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := tok.String() // The token is void once the decoder reads on.
		field, err := parse(dec, depth+1)
		if err != nil {
			return nil, err
		}
		object[key] = field
	}
	_, err := dec.ReadToken()
	return object, err
}

// Encode writes a value, or a record that holds values, as JSON with sorted keys.
func Encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// Decode reads what [Encode] wrote, keeping numbers exact.
func Decode(data []byte, into any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(into)
}

// Text is v as JSON, for a message.
func Text(v any) string {
	data, err := Encode(v)
	if err != nil {
		return fmt.Sprint(v)
	}
	return string(data)
}

// Brief is [Text], visibly shortened when long.
func Brief(v any) string {
	const most = 200
	return Shorten(Text(v), most)
}

// Shorten gives at most so many characters of text, and says so if there are more.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	characters := utf8.RuneCountInString(text)
	if characters <= most {
		return text
	}
	return fmt.Sprintf("%.*s… (%d characters)", most, text, characters)
}

// Kind names the type of a value as a message would.
func Kind(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case Number:
		return "a number"
	case []any:
		return "a list"
	}
	return "an object"
}

// List makes a value of some strings.
func List[S ~string](items []S) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = string(item)
	}
	return list
}
