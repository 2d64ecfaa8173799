package keyorder

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"behest/internal/kernel/value"
)

func randomJSON(r *rand.Rand, depth int) string {
	var parts []string
	switch kind := r.IntN(4); {
	case depth == 0 || kind == 0:
		return []string{`null`, `1.50`, `"a;b,<c>"`, `true`}[r.IntN(4)]
	case kind == 1:
		for range r.IntN(4) {
			parts = append(parts, randomJSON(r, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	for _, key := range r.Perm(r.IntN(13)) {
		parts = append(parts, fmt.Sprintf(`"k%d":%s`, key, randomJSON(r, depth-1)))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestAValueAndItsPackedOrderGiveTheTextBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := randomJSON(r, 3)
		v, _ := value.Parse([]byte(text))
		order, err := Read([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := Unpack(order.Pack(v), v).Encode(v); string(got) != text {
			t.Fatalf("%s came back as %s", text, got)
		}
	}
}

func TestKeysThatAnOrderDoesNotNameComeLast(t *testing.T) {
	order, _ := Read([]byte(`{"z": 0, "gone": 0, "m": 0}`))
	if got := string(order.Encode(map[string]any{"b": nil, "a": nil, "m": nil, "z": nil})); got != `{"z":null,"m":null,"a":null,"b":null}` {
		t.Error(got)
	}
}

// FuzzUnpack checks that no order changes the value that is written.
func FuzzUnpack(f *testing.F) {
	f.Add(`{"b":[{"y":1,"x":2}],"a":{}}`, "1,1,7,-1;x;1,0")
	f.Fuzz(func(t *testing.T, text, packed string) {
		order, readErr := Read([]byte(text))
		v, err := value.Parse([]byte(text))
		if err != nil {
			return
		}
		for _, o := range []*Order{order, Unpack(packed, v)} {
			again, err := value.Parse(o.Encode(v))
			if readErr != nil || err != nil || !value.Equal(again, v) {
				t.Errorf("%s became %s: %v, %v", text, o.Encode(v), readErr, err)
			}
		}
	})
}
