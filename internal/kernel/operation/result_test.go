package operation_test

import (
	"testing"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func TestFieldsOfAResult(t *testing.T) {
	for result, want := range map[string]string{
		`{"structuredContent": {"id": 9007199254740993}, "content": [{"type": "text", "text": "1"}]}`: `{"id":9007199254740993}`,

		`{"content": [{"type": "text", "text": "[9007199254740993]"}]}`:                `[9007199254740993]`,
		`{"content": [{"type": "text", "text": "{\"a\":1,\"a\":2}"}]}`:                 `{"text":"{\"a\":1,\"a\":2}"}`,
		`{"content": [{"type": "text", "text": "[1"}, {"type": "text", "text": "]"}]}`: `{"text":"[1\n]"}`,
		`{"content": [{"type": "image", "text": "1"}]}`:                                `{"text":""}`,
	} {
		var r operation.Result
		if err := value.Decode([]byte(result), &r); err != nil || value.Text(r.Fields()) != want {
			t.Errorf("%s has the fields %s, want %s: %v", result, value.Text(r.Fields()), want, err)
		}
	}
}
