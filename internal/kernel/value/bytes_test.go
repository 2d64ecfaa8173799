package value

import (
	"strings"
	"testing"
)

func TestOnlyTheExactShapeIsBytes(t *testing.T) {
	digest := strings.Repeat("ab", 32)
	for fields, want := range map[string]bool{
		`"$bytes":"D","size":3,"type":"a/b","name":"n"`:                  true,
		`"$bytes":"D","size":3,"type":"a/b","name":"n","scrubbed":true`:  true,
		`"$bytes":"D","size":3,"type":"a/b","name":"n","scrubbed":false`: false,
		`"$bytes":"D","size":3,"type":"a/b","name":"n","Size":1`:         false,
		`"$bytes":"D","size":"3","type":"a/b","name":"n"`:                false,
		`"$bytes":"D","size":-3,"type":"a/b","name":"n"`:                 false,
		`"$bytes":"D","size":3.5,"type":"a/b","name":"n"`:                false,
		`"$bytes":"D","size":3,"type":"a/b","other":"n"`:                 false,
		`"$bytes":"D\n","size":3,"type":"a/b","name":"n"`:                false,
		`"$bytes":"aGk="`: false,
	} {
		text := `{"in":[{` + strings.Replace(fields, "D", digest, 1) + `}]}`
		v, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		before := Text(v)
		found := FindBytes(v)
		if len(found) == 1 != want {
			t.Errorf("%s holds %v", text, found)
		}
		disarmed := DisarmBytes(v)
		if len(FindBytes(disarmed)) > 0 || Text(v) != before || Equal(disarmed, v) == want {
			t.Errorf("%s is disarmed as %s", text, Text(disarmed))
		}
	}
}
