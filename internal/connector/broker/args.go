package broker

import (
	"encoding/binary"
	"errors"

	"behest/internal/kernel/value"
)

// Arguments cross the socket in a form with no escapes: to write and parse a model's conversation as JSON would take about
// as long as all else that Behest does with it. Only the core writes this form. What a broker sends back is JSON.
//
// Each value is a tag, a count and that many bytes, items, or pairs of a key and an item.
const (
	tagString = 's'
	tagList   = 'l'
	tagObject = 'o'
	// tagJSON is for all else: a number, a truth value or null.
	tagJSON = 'j'
)

var errArgs = errors.New("the call's arguments cannot be read")

func appendValue(data []byte, v any) ([]byte, error) {
	switch v := v.(type) {
	case string:
		return append(appendTag(data, tagString, len(v)), v...), nil
	case []any:
		if v != nil {
			return appendList(data, v)
		}
	case map[string]any:
		if v != nil {
			return appendObject(data, v)
		}
	}
	text, err := value.Encode(v)
	return append(appendTag(data, tagJSON, len(text)), text...), err
}

func appendTag(data []byte, tag byte, count int) []byte {
	return binary.BigEndian.AppendUint32(append(data, tag), uint32(count))
}

func appendList(data []byte, list []any) (_ []byte, err error) {
	data = appendTag(data, tagList, len(list))
	for _, item := range list {
		if data, err = appendValue(data, item); err != nil {
			return nil, err
		}
	}
	return data, nil
}

func appendObject(data []byte, object map[string]any) (_ []byte, err error) {
	data = appendTag(data, tagObject, len(object))
	for key, item := range object {
		data = append(appendTag(data, tagString, len(key)), key...)
		if data, err = appendValue(data, item); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// readArgs undoes appendValue for an object, or null.
func readArgs(data []byte) (map[string]any, error) {
	r := valueReader{rest: string(data)}
	v, err := r.value(0)
	args, _ := v.(map[string]any)
	return args, err
}

// valueReader gives strings that share its memory.
type valueReader struct{ rest string }

func (r *valueReader) value(depth int) (any, error) {
	const prefix = 5
	if len(r.rest) < prefix || depth > 2*value.MaxDepth {
		return nil, errArgs
	}
	tag := r.rest[0]
	count := int(binary.BigEndian.Uint32([]byte(r.rest[1:prefix])))
	r.rest = r.rest[prefix:]
	if count < 0 || count > len(r.rest) {
		return nil, errArgs
	}
	switch tag {
	case tagString:
		return r.take(count), nil
	case tagJSON:
		return value.Parse([]byte(r.take(count)))
	case tagList:
		return r.list(count, depth+1)
	case tagObject:
		return r.object(count, depth+1)
	}
	return nil, errArgs
}

func (r *valueReader) take(size int) string {
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *valueReader) list(count, depth int) ([]any, error) {
	list := []any{}
	for range count {
		item, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func (r *valueReader) object(count, depth int) (map[string]any, error) {
	object := map[string]any{}
	for range count {
		key, err := r.value(depth)
		name, isString := key.(string)
		if err != nil || !isString {
			return nil, errArgs
		}
		if object[name], err = r.value(depth); err != nil {
			return nil, err
		}
	}
	return object, nil
}
