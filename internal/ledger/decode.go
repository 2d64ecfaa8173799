package ledger

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"behest/internal/kernel/value"
)

var asWritten = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *any) (err error) {
		*into, err = value.Read(dec)
		return err
	})))

// Decode gives back what was appended, or its outline: nil where that was no payload, if the kind is known.
// It gives what [entry.Kind.Decode] does, in one pass over the text, which is much of the work of a fold or a replay.
func (r *Record) Decode() (any, error) {
	payload, err := r.Kind.Payload()
	if err != nil || payload == nil || r.Payload == nil {
		return nil, err
	}
	if err := json.Unmarshal(r.Payload, payload, asWritten); err != nil {
		return r.Kind.Decode(r.Payload)
	}
	return payload, nil
}
