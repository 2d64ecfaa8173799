package runner

import (
	"encoding/base64"
	"errors"
	"fmt"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// base64Key marks, in a program's output, content that is to become a bytes value.
const base64Key = "$base64"

// WithBytes gives a program's output with each {"$base64", "type", "name"} replaced by the value that keep makes of its content.
func WithBytes(output any, keep func(operation.Attachment) (value.Bytes, error)) (any, error) {
	var failure error
	count := 0
	replaced := value.ReplaceObjects(output, func(fields object) (any, bool) {
		if _, marked := fields[base64Key]; !marked || failure != nil {
			return nil, false
		}
		count++
		if count > operation.MaxBytesValues {
			failure = fmt.Errorf("a program returns at most %d bytes values", operation.MaxBytesValues)
			return nil, false
		}
		var b value.Bytes
		b, failure = keepContent(fields, keep)
		return b.Value(), true
	})
	return replaced, failure
}

func keepContent(fields object, keep func(operation.Attachment) (value.Bytes, error)) (value.Bytes, error) {
	texts := map[string]string{}
	for key, field := range fields {
		text, isText := field.(string)
		if !isText || key != base64Key && key != "type" && key != "name" {
			return value.Bytes{}, errors.New(`an object with "$base64" holds only that, "type" and "name", each a string`)
		}
		texts[key] = text
	}
	data, err := base64.StdEncoding.DecodeString(texts[base64Key])
	if err != nil {
		return value.Bytes{}, fmt.Errorf(`"$base64" is not base64, or held a known secret: %w`, err)
	}
	return keep(operation.Attachment{Data: data, Type: texts["type"], Name: texts["name"]})
}
