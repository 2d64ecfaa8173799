package server_test

import (
	"cmp"
	"testing"

	"behest/internal/home"
	"behest/internal/kernel/entry"
	"behest/internal/server"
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
	h.want(h.api("GET /requests", nil), "error", "~tree "+tree+" was altered")
	h.want(h.must("GET /requests?run="+sound.run, nil), "*.id", `["`+request+`"]`)
	h.want(h.approve(request), "state", "done")
	shift(-1, 1)
	h.want(h.must("GET /requests", nil), "*.run", `["`+altered.run+`"]`)
}
