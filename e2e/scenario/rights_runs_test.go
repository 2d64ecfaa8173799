package scenario

import (
	"testing"

	"behest/internal/record/entry"
	"behest/internal/server"
)

func TestADisabledPersonsRunStopsThoughItsNoticeIsWithheld(t *testing.T) {
	h := newHouse(t, "")
	agent := h.person("lee", "owner").open(anyCall)
	h.want(agent.pay("GB1", 1), "state", "done")
	h.dbWriter().change(`DELETE FROM reach WHERE name = '@lee'`)
	h.must("POST /people/lee/disable", nil)
	h.want(agent.pay("GB1", 2), "state", "denied")
	if seen := h.bank.saw(""); len(seen) != 1 {
		t.Errorf("the bank saw %q", seen)
	}
}

func TestARunWhoseRowIsGoneIsReportedAndCanBeRevoked(t *testing.T) {
	for _, statement := range []string{`DELETE FROM runs`, `UPDATE runs SET tree = 'home'`} {
		t.Run(statement, func(t *testing.T) {
			h := newHouse(t, clerkRole)
			kim := h.person("kim", "clerk")
			agent := h.open(anyCall)
			h.dbWriter().change(statement)
			h.wantReported(agent.run)
			h.want(kim.api("POST /runs/"+agent.run+"/revoke", nil), "status", "403")
			h.must("POST /runs/"+agent.run+"/revoke", nil)
			if said := agent.pay("GB1", 1); said.get("state") == "done" {
				t.Errorf("it paid: %s", said)
			}
			h.endUnreplayed()
		})
	}
}

func TestAnEditedRowPutsNoRunAmongAnothersOwn(t *testing.T) {
	h := newHouse(t, clerkRole)
	kim := h.person("kim", "clerk")
	h.want(h.run(listTask), "state", "done")
	h.dbWriter().change(`UPDATE runs SET issuer = 'kim'`)
	h.want(kim.must("POST /replay", object{}), "runs", "0")
	h.want(h.must("POST /replay", object{}), "runs", "1")
	h.want(kim.must("GET /runs", nil), "#", "0")
	h.want(h.must("GET /runs", nil), "#", "1")
	h.endUnreplayed()
}

func TestATreeWhoseLengthIsOverstatedSendsNothing(t *testing.T) {
	h := newHouse(t, "")
	agent := h.open(anyCall)
	h.want(agent.pay("GB1", 1), "state", "done")
	h.dbWriter().change(`UPDATE trees SET head = 1000000, unsealed = FALSE WHERE id = $1`, entry.TreeOf(agent.run))
	h.person("lee", "owner") // A change to the home has SQLite's writer read the trees' rows again.
	agent.pay("GB1", 2)
	if seen := h.bank.saw(""); len(seen) != 1 {
		t.Errorf("the bank saw %q", seen)
	}
	h.endUnreplayed()
}

func TestARowFromBeyondARestoredBackupCannotBePutBack(t *testing.T) {
	const leesTag = `SELECT tag FROM tags WHERE id = 'people/lee'`
	const setLeesTag = `UPDATE tags SET tag = $1 WHERE id = 'people/lee'`
	h := newHouse(t, "")
	lee := h.person("lee", "owner")
	h.stop()
	w := h.dbWriter()
	restore := w.copyOf("trees", "entries", "log", "checkpoint", "tags")
	h.start(server.Options{})
	// One of these is made at the very place where the restored log disables lee, and others beyond its end.
	var abandoned []string
	for range 20 {
		h.must("PATCH /people/lee", object{"role": "owner"})
		abandoned = append(abandoned, w.text(leesTag))
	}
	h.stop()

	restore()
	h.start(server.Options{})
	h.again(lee).must("GET /people", nil)
	h.must("POST /people/lee/disable", nil)
	w.change(`UPDATE people SET disabled = FALSE WHERE name = 'lee'`)
	for _, tag := range abandoned {
		w.change(setLeesTag, tag)
		h.want(h.again(lee).api("GET /people", nil), "status", "401", "error", "~was put back")
	}
	h.wantReported("lee was put back")
}
