package origin_test

import (
	"strings"
	"testing"

	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

func TestOnlyTrustedFieldsOfAResultAreTrusted(t *testing.T) {
	result, _ := value.Parse([]byte(`{"rows": [{"iban": "DE1", "name": "a"}], "bank": {"id": 1}, "odd": {"[]": 1}}`))
	v := origin.Value{V: result, Label: origin.OfResult(7, origin.Of(origin.External, 7), result, []value.Field{"rows[].iban", "bank", "odd[]"})}
	var stored origin.Value
	if err := value.Decode([]byte(value.Text(v)), &stored); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path []any
		want string
	}{
		{[]any{"rows", 0, "iban"}, "trusted"}, {[]any{"bank", "id"}, "trusted"},
		{[]any{"rows", 0, "name"}, "external"}, {[]any{"odd", "[]"}, "external"},
		{[]any{"rows", 0}, "trusted external"}, {nil, "trusted external"},
	} {
		for _, v := range []origin.Value{v, stored} {
			if part, ok := v.At(c.path); !ok || strings.Join(part.Label.All().Classes(), " ") != c.want {
				t.Errorf("%v comes from %v, want %s", c.path, part.Label.All().Classes(), c.want)
			}
		}
	}
}

func TestWhatChoseAValueFollowsItsPartsButDoesNotSupplyThem(t *testing.T) {
	trusted, model := origin.Of(origin.Trusted, 1), origin.Of(origin.Model, 2)
	row := origin.Object(map[string]origin.Value{"iban": {V: "DE1", Label: &origin.Label{Own: trusted}}}, origin.Set{})
	if iban := row.Label.Decided(model).Field("iban"); iban.All() != trusted || iban.Influence() != trusted.Union(model) {
		t.Error(value.Text(iban))
	}
	if row.Label.Influence() != trusted {
		t.Error("Decided changed the label that it was given")
	}
}

func TestUnknownClassIsNotDropped(t *testing.T) {
	var s origin.Set
	if err := value.Decode([]byte(`{"person": 1, "rumour": 2}`), &s); err == nil {
		t.Errorf("read as %v", s.Classes())
	}
}

func TestTheOriginsOfALongListAreNotGatheredAgain(t *testing.T) {
	items := make([]origin.Value, 1000)
	for i := range items {
		items[i].Label = &origin.Label{Own: origin.Of(origin.Person, int64(i+1))}
	}
	items[500].Label = &origin.Label{Own: origin.Of(origin.External, 7), DecidedBy: origin.Of(origin.Model, 8)}
	built := origin.Object(map[string]origin.Value{"rows": origin.List(items, origin.Set{})}, origin.Set{}).Label
	var stored *origin.Label
	if err := value.Decode([]byte(value.Text(built)), &stored); err != nil || value.Text(stored) != value.Text(built) {
		t.Fatalf("it is read back as %.200s: %v", value.Text(stored), err)
	}
	want := origin.Of(origin.Person, 1).Union(origin.Of(origin.External, 7))
	for _, label := range []*origin.Label{built, stored} {
		if flat := label.Flat(); flat.Own != want || flat.DecidedBy != origin.Of(origin.Model, 8) || label.Size() != 2 {
			t.Errorf("got %s from %d labels", value.Text(flat), label.Size())
		}
	}
}
