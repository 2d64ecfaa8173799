package scenario

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

func TestAnAlteredTreeIsNamedAndOtherRunsCanStillBeAnswered(t *testing.T) {
	h := newHouse(t, "")
	altered, sound := h.open(proposing), h.open(proposing)
	altered.pay("GB1", 1)
	request := sound.pay("GB1", 2).get("request")
	db, tree := storetest.Editor(h, cmp.Or(h.database, h.home.Path(home.Database))), entry.TreeOf(altered.run)
	shift := func(from, to int) {
		h.stop()
		if _, err := db.Exec(`UPDATE entries SET seq = $1 WHERE tree = $2 AND seq = $3`, to, tree, from); err != nil {
			t.Fatal(err)
		}
		h.start(server.Options{})
	}
	shift(1, -1)
	h.want(h.must("GET /requests", nil), "*.id", `["`+request+`"]`)
	h.want(h.api("GET /requests?run="+altered.run, nil), "error", "~tree "+tree+" was altered")
	if warning := h.warning("/requests"); !strings.Contains(warning, altered.run) {
		t.Errorf("the list warns %q, and should name %s", warning, altered.run)
	}
	h.want(h.must("GET /requests?run="+sound.run, nil), "*.id", `["`+request+`"]`)
	h.want(h.approve(request), "state", "done")
	shift(-1, 1)
	h.want(h.must("GET /requests", nil), "*.run", `["`+altered.run+`"]`)
}

func (h *house) warning(path string) string {
	r, _ := http.NewRequest(http.MethodGet, h.url+"/v1"+path, nil)
	r.Header.Set("Authorization", "Bearer "+h.token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get(wire.WarningHeader)
}
