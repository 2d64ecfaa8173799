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
