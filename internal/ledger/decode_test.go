package ledger

import (
	"reflect"
	"strings"
	"testing"

	"behest/internal/record/entry"
)

func TestAPayloadIsDecodedAsItsKindDecodesIt(t *testing.T) {
	for _, c := range [][2]string{
		{"call.intent", `{"call":{"args":{"n":1.10,"big":12345678901234567890123,"none":null,"list":[[],{},"é\u2028"]},"origins":{"own":{"person":1}}},"verdict":"allow","charges":[{"meter":"EUR","amount":1.10}],"roles":null}`},
		{"step.started", `{"lifetime":30000000000,"until":"2031-01-31T17:00:00.5Z","input":{"value":null,"origins":{"parts":{"a":null,"b":{"own":{"person":1,"model":7}}}}}}`},
		{"step.ended", `{"result":{"value":` + strings.Repeat("[", 70) + "1e999999999" + strings.Repeat("]", 70) + `}}`},
		{"step.ended", `{"result":{"value":1,"origins":{"own":{"rumour":1}}}}`},
		{"run.issued", `{"hold":0,"files":{"a":"aGk="},"grant":{"input":{"x":1.0}}}`},
		{"home.served", `{"n":1.0}`}, {"run.waiting", `{}`}, {"call.held", `{"after":"x"}`}, {"later.kind", `{}`},
	} {
		kind, data := entry.Kind(c[0]), []byte(c[1])
		r := &Record{Entry: entry.Entry{Subject: entry.Subject{Kind: kind}}, Payload: data}
		got, err := r.Decode()
		if want, wantErr := kind.Decode(data); !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%s %s is read as %+v (%v), want %+v (%v)", kind, data, got, err, want, wantErr)
		}
	}
}
