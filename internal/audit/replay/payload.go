package replay

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

var asWritten = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *any) (err error) {
		*into, err = value.Read(dec)
		return err
	})))

// readPayload gives what [entry.Kind.Decode] does, in one pass over the text. Reading payloads is much of a replay's work.
func readPayload(kind entry.Kind, data []byte) (any, error) {
	payload, _ := kind.Payload()
	if payload == nil {
		return kind.Decode(data)
	}
	if err := json.Unmarshal(data, payload, asWritten); err != nil {
		return kind.Decode(data)
	}
	return payload, nil
}
