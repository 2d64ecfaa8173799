package memory

import (
	"fmt"
	"strings"
	"testing"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store/storetest"
)

// finds checks a search's keys, with "…" after them if there are more.
func (h *home) finds(fields, want string) operation.Result {
	h.Helper()
	result := h.gives("search", fields, "items")
	var got []string
	for _, item := range result.Structured.(object)["items"].([]any) {
		got = append(got, item.(object)["key"].(string))
	}
	if result.Structured.(object)["more"].(bool) {
		got = append(got, "…")
	}
	if strings.Join(got, " ") != want {
		h.Errorf("%s found %q; want %s", fields, got, want)
	}
	return result
}

func TestAValueComesBackExactlyAndOnlyInItsSpace(t *testing.T) {
	h := newHome(t)
	put := h.call("put", `"space": "a", "key": "bc", "value": {"id": 9007199254740993, "price": 1.10}`)
	put.Provenance = operation.Provenance{Origins: []string{"external"}, Domains: []string{"finance"}}
	h.send(put, `{"version":1}`)
	h.gives("get", `"space": "a", "key": "bc"`, `{"domains":["finance"],"expires_at":null,"found":true,"origins":["external"],`+
		`"stored_at":"2030-01-02T03:04:05Z","value":{"id":9007199254740993,"price":1.10},"version":1}`)
	h.gives("get", `"space": "ab", "key": "c"`, `{"domains":[],"expires_at":null,"found":false,"origins":[],"stored_at":null,"value":null,"version":0}`)
	h.finds(`"space": "ab", "limit": 9`, "")
}

func TestRecalledCoversExactlyWhatIsReturned(t *testing.T) {
	h := newHome(t)
	for key, class := range map[string]string{"a": "person", "b": "external", "c": "unsigned"} {
		put := h.call("put", `"value": null, "key": "`+key+`"`)
		put.Provenance = operation.Provenance{Origins: []string{"model", class}, Domains: []string{key}}
		h.send(put, "version")
	}
	for _, test := range []struct {
		result operation.Result
		want   string
	}{
		{h.gives("get", `"key": "a"`, `"found":true`), `{"origins":["model","person"],"domains":["a"]}`},
		{h.gives("get", `"key": "z"`, `"found":false`), `{}`},
		{h.finds(`"limit": 2`, "a b …"), `{"origins":["external","model","person"],"domains":["a","b"]}`},
		{h.finds(`"limit": 2, "prefix": "z"`, ""), `{}`},
	} {
		if got := value.Text(test.result.Recalled); got != test.want {
			t.Errorf("recalled %s; want %s", got, test.want)
		}
	}
}

func TestSearch(t *testing.T) {
	h := newHome(t)
	h.gives("put", `"key": "supplier/2", "value": {"street": "Große Straße", "terms": [30]}`, "version")
	h.gives("put", `"key": "note", "value": "pay\never \"late\""`, "version")
	h.gives("put", `"key": "supplier/1", "value": "Often LATE"`, "version")
	for fields, want := range map[string]string{
		`"limit": 3`:                          "note supplier/1 supplier/2",
		`"limit": 1, "after": "note"`:         "supplier/1 …",
		`"limit": 9, "prefix": "supplier/"`:   "supplier/1 supplier/2",
		`"limit": 2, "text": "Late"`:          "note supplier/1",
		`"limit": 9, "text": "late SUPPLIER"`: "supplier/1",
		`"limit": 9, "text": "GROSSE 30"`:     "supplier/2",
		`"limit": 9, "text": "never"`:         "",
	} {
		h.finds(fields, want)
	}
}

func TestAPageEndsBeforeItIsTooLarge(t *testing.T) {
	h := newHome(t)
	for key := 'a'; key <= 'q'; key++ {
		h.gives("put", fmt.Sprintf(`"key": "%c", "value": %q`, key, strings.Repeat("x", maxValue-2)), "version")
	}
	h.finds(`"limit": 100`, "a b c d e f g h i j k l m n o …")
	h.finds(`"limit": 100, "after": "o"`, "p q")
}

func TestAPageOfSmallRowsEndsBeforeItTakesTooMuchMemoryAndHasItsRoomFirst(t *testing.T) {
	h := newHome(t)
	// Two of these fit in a page, and three do not.
	rows := "[" + strings.Repeat(`{"a":1},`, 9000) + "{}]"
	for _, key := range []string{"a", "b", "c"} {
		h.gives("put", fmt.Sprintf(`"key": %q, "value": %s`, key, rows), "version")
	}
	h.finds(`"limit": 100`, "a b …")
	for op, fields := range map[string]string{"search": `"limit": 100`, "get": `"key": "a"`} {
		call := h.call(op, fields)
		reserved := 0
		call.Reserve = func(_, footprint int) error {
			reserved = footprint
			return nil
		}
		if taken := value.Footprint(h.send(call, "value").Structured); reserved < taken*9/10 {
			t.Errorf("%s reserved %d bytes, and took %d", op, reserved, taken)
		}
	}
}

func TestTheDatabaseHoldsNothingInClear(t *testing.T) {
	h := newHome(t)
	put := h.call("put", `"space": "private-space", "key": "private-key", "value": "private-value"`)
	put.Domains = []string{"private-domain"}
	h.send(put, "version")
	disk := storetest.Stored(t, h.path)
	if strings.Contains(string(disk), "private-") || !strings.Contains(string(disk), put.Run) {
		t.Error("the files must name the run, and nothing that it stored")
	}
}

func TestAnAlteredRowIsNotRecalledButCanBeForgotten(t *testing.T) {
	for _, edit := range []string{`expires_at = 0`, `version = 7`, `run = 'other'`, `record = (SELECT record FROM memory WHERE version = 2)`} {
		h := newHome(t)
		h.gives("put", `"key": "a", "value": 1, "expires_in": 60`, "version")
		h.gives("put", `"key": "b", "value": 2, "expires_in": 60`, "version")
		h.exec(`UPDATE memory SET ` + edit + ` WHERE version = 1`)
		h.refuses(h.call("get", `"key": "a"`), "altered")
		h.refuses(h.call("search", `"limit": 9`), "altered")
		h.gives("forget", `"key": "a"`, "true")
		h.finds(`"limit": 9`, "b")
	}
}
