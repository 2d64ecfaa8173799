package scenario

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/server/home"
)

// rows gives a receipt's paths by name.
func rows(receipt doc) doc {
	byPath := object{}
	list, _ := receipt.at("paths").v.([]any)
	for _, row := range list {
		byPath[doc{row}.get("path")] = row
	}
	return doc{byPath}
}

func (h *house) receipt(run string) doc { h.Helper(); return h.must("GET /runs/"+run+"/receipt", nil) }

func TestAReceiptIsTrueOfEachPath(t *testing.T) {
	h := newHouse(t, twoBanks)
	h.must("PUT /credentials/other", object{"secret": "first secret"})
	bystander := h.open("permits: [{op: bank.echo}]")
	arrived, release := h.bank.hang(t)
	run := h.must("POST /runs", h.with(`
permits: [{op: bank.book}, {op: other.echo}]
steps:
  flying: {call: {op: bank.book, args: {}}}
  held: {call: {op: bank.unbook, args: {}}}
  nap: {sleep: 1h}
  child: {task: child.yaml}
  later: {needs: nap, call: {op: other.echo}}`, map[string]string{"child.yaml": "purpose: Wait\nsteps: {a: {signal: go}}"})).get("run")
	<-arrived
	before := h.until(run, func(d doc) bool { return d.get("waits.#") == "2" && d.get("requests.#") == "1" })
	h.want(h.api("GET /runs/"+run+"/receipt", nil), "error", "~has not ended")

	signed := h.want(h.must("POST /runs/"+run+"/revoke", nil), "cause", "revoked", "paths.*.result",
		`["stopped","stopped","stopped","stopped","open","none","none","open","stopped","open","none","none"]`)
	h.want(rows(signed), "delegated.detail", "~"+before.get("children.0.run"), "queued.detail", "~"+before.get("requests.0.id"), "scheduled.findings.#", "2",
		"in_flight.ops", `["bank.book"]`, "provider.detail", "~the credential other, which other grants share, so it was left alone and is still valid",
		"probe.ops", `["bank.book"]`, "other_grants.detail", "~"+bystander.run)
	if line, err := ledger.OpenReceipt(signed.get("signed"), h.must("GET /checkpoint", nil).get("public_key")); err != nil || parse([]byte(line)).get("paths") != signed.get("paths") {
		t.Errorf("what is signed is %s, %v", line, err)
	}
	h.want(h.api("POST /requests/"+before.get("requests.0.id")+"/approve", nil), "error", "~no longer open")
	h.want(h.show(before.get("children.0.run")), "state", "revoked")

	release()
	h.until(run, func(d doc) bool { return d.get("receipts.0.paths.4.result") == "stopped" })
	h.pass(2 * day)
	h.want(rows(h.must("POST /runs/"+run+"/revoke", nil)), "in_flight.detail", "~it happened")
	h.want(h.show(run), "receipts.#", "1", "permits.0.evidence", "~receipt 1")
	h.wantJournal("book {}")
}

func TestARevokedPermitDeniesWhatAnotherAllows(t *testing.T) {
	h := newHouse(t, twoBanks)
	auditor := h.person("auditor", "clerk")
	a := h.open(`
budget: {EUR: 900}
permits:
  - {name: any, op: bank.transfer, args: {iban: {}, amount: {max: 50}}}
  - {name: gb, op: bank.transfer, owner: auditor, args: {iban: GB1, amount: {max: 900}}}
  - {name: listed, op: bank.book, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}}}
  - {name: list, op: bank.suppliers}
  - {name: never, op: bank.unbook, args: {ref: {match: "[a-z]{9}"}}}
policy: [{name: large, ask: 'op == "bank.transfer" && args.amount > 500'}]`)
	a.call("bank_suppliers", `{}`)
	fits, misses := a.pay("GB1", 600), a.pay("DE2", 100)
	h.want(rows(a.do("revoke", only("gb"))), "probe.result", "stopped", "queued.findings.*.about", fmt.Sprintf("[%q]", fits.get("request")), "other_grants.detail", "~permit any")
	h.want(h.show(a.run), "state", "waiting", "requests.*.id", fmt.Sprintf("[%q]", misses.get("request")))
	h.want(a.pay("GB1", 1), "codes", `["revoked"]`)
	h.want(a.pay("DE2", 1), "state", "done")
	h.want(a.api("POST /runs/"+a.run+"/renew", only("gb")), "error", "~nothing brings it back")
	h.want(a.api("POST /runs/"+a.run+"/revoke", only("gbb")), "error", `~has no permit "gbb"`)

	h.want(a.call("bank_book", `{"iban":"GB1"}`), "state", "done")
	h.want(rows(a.do("revoke", only("listed"))), "probe.result", "stopped")
	h.want(rows(a.do("revoke", only("never"))), "probe.result", "not_checked", "grant.result", "stopped")

	h.want(auditor.must("GET /runs/"+a.run+"/receipt?permit=gb", nil), "permits", `["gb"]`)
	for _, query := range []string{"", "?permit=listed"} {
		h.want(auditor.api("GET /runs/"+a.run+"/receipt"+query, nil), "status", "403")
	}
}

func TestEveryEndGivesAReceipt(t *testing.T) {
	h := newHouse(t, "")
	done := h.run("permits: [{op: bank.book, ends_on: a}]\nsteps: {a: {call: {op: bank.book, args: {}}}, b: {needs: a, sleep: 1h}}").get("run")
	h.want(h.must("GET /runs/"+done+"/receipt?permit=bank.book", nil), "cause", "completed", "paths.8.result", "stopped")
	left := h.open("expires: 1h\nabandon: 1d\npermits: [{op: bank.echo}]")
	h.pass(2 * day)
	h.want(h.ended(done), "receipts.*.permits", `[["bank.book"],null]`)
	h.want(h.receipt(done), "cause", "completed")
	h.want(h.receipt(left.run), "cause", "abandoned", "paths.5.result", "not_checked", "paths.8.result", "stopped")
}

func TestRevocationCompensatesOnlyIfAsked(t *testing.T) {
	for compensate, journal := range map[bool][]string{false: {booked("seat")}, true: {booked("seat"), unbooked("seat")}} {
		t.Run(fmt.Sprint(compensate), func(t *testing.T) {
			h := newHouse(t, "")
			run := h.run(bookings + "steps: {a: {act: book, with: {what: seat}, compensate: unbook}, b: {needs: a, sleep: 1h}}").get("run")
			h.want(h.must("POST /runs/"+run+"/revoke", object{"compensate": compensate}), "cause", "revoked", "paths.0.result", "stopped")
			h.want(h.show(run), "state", "revoked")
			h.wantJournal(journal...)
		})
	}
}

func TestNoIntentFollowsARevocation(t *testing.T) {
	for name, body := range map[string]any{"the grant": nil, "a permit": only("bank.book")} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, "")
			a := h.open("permits: [{op: bank.book}]")
			var callers sync.WaitGroup
			for i := range 64 {
				callers.Go(func() {
					for n, state := 0, "done"; state == "done"; n++ {
						state = a.call("bank_book", fmt.Sprintf(`{"by":%d,"n":%d}`, i, n)).get("state")
					}
				})
			}
			h.until(a.run, func(doc) bool { return len(h.bank.saw("")) > 100 })
			// Calls that are kept in flight make sure that the receipt has some to name.
			arrived, release := h.bank.hang(t)
			<-arrived
			a.do("revoke", body)
			release()
			callers.Wait()

			unsettled, intents, revoked, listed := map[string]bool{}, 0, false, []string(nil)
			for _, item := range h.log(a.run).v.([]any) {
				switch line := (doc{item}); line.get("kind") {
				case "call.intent":
					if unsettled[line.get("effect")], intents = true, intents+1; revoked {
						t.Fatalf("an intent follows the revocation: %s", line)
					}
				case "call.outcome":
					if !revoked {
						delete(unsettled, line.get("effect"))
					}
				case "run.ended", "grant.revoked":
					revoked = true
				case "grant.receipt":
					for _, f := range line.at("payload.findings").v.([]any) {
						if f := (doc{f}); f.get("path") == "in_flight" && !slices.Contains(listed, f.get("about")) {
							listed = append(listed, f.get("about"))
						}
					}
				}
			}
			if slices.Sort(listed); len(listed) == 0 || !slices.Equal(listed, slices.Sorted(maps.Keys(unsettled))) || intents != len(h.bank.saw("")) {
				t.Errorf("the receipt names %v of %v; %d intents, and the bank saw %d calls", listed, unsettled, intents, len(h.bank.saw("")))
			}
			h.want(h.show(a.run), "receipts.0.paths.4.result", "stopped")
		})
	}
}

// inHome reports whether any file of the home holds these bytes.
func (h *house) inHome(needle []byte) (found bool) {
	_ = filepath.WalkDir(string(h.home), func(path string, _ fs.DirEntry, _ error) error {
		// Another process reads, since closing a file here would drop the server's locks on it.
		text, _ := exec.Command("cat", path).Output()
		found = found || bytes.Contains(text, needle)
		return nil
	})
	return found
}

func TestEraseLeavesNothingButAChainThatVerifies(t *testing.T) {
	const marker = "planted-7f3a9c"
	h := newHouse(t, "")
	kept := h.open("permits: [{op: 'memory.*'}]")
	a := h.open("input: {note: {type: string, default: " + marker + "}}\npermits: [{op: 'bank.*'}, {op: 'memory.*'}]")
	h.want(a.call("memory_put", `{"space":"s","key":"k","value":"`+marker+`"}`), "state", "done")
	h.want(kept.call("memory_put", `{"space":"s","key":"kept","value":"other"}`), "state", "done")
	h.bank.dropNext()
	doubt := h.want(a.call("bank_book", `{"what":"`+marker+`"}`), "state", "in_doubt").get("effect")

	erase := func() doc { return h.api("POST /runs/"+a.run+"/erase", nil) }
	h.want(erase(), "status", "409", "error", "~end it first")
	h.want(rows(a.do("revoke", nil)), "in_flight.detail", "~nobody knows")
	h.want(erase(), "status", "409", "error", "~"+doubt+" of bank.book is in doubt")
	h.must("POST /effects/"+doubt+"/settle", object{"value": "happened"})

	secrets := h.sealedOf(a.run)
	for _, secret := range secrets {
		if !h.inHome(secret) {
			t.Fatal("what is to be erased cannot be found beforehand")
		}
	}
	h.want(erase(), "memory", "1", "not_covered.0", "~backups", "not_covered.1", "~exports")
	for _, secret := range append(secrets, []byte(marker)) {
		if h.inHome(secret) {
			t.Errorf("%d bytes that were erased are still in the home", len(secret))
		}
	}
	h.want(h.must("POST /verify", nil), "ok", "true")
	h.want(erase(), "memory", "1")
	if all := h.show(a.run).String() + h.log(a.run).String() + h.must("GET /runs", nil).String() + kept.call("memory_search", `{"space":"s"}`).String(); strings.Contains(all, marker) || !strings.Contains(all, "other") {
		t.Errorf("after erasure: %s", all)
	}
}

// sealedOf reads a tree's key and its memory as the database holds them. On PostgreSQL they are not in the home.
func (h *house) sealedOf(run string) (all [][]byte) {
	path := h.home.Path(home.Database)
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro")
	if err != nil {
		h.Fatal(err)
	}
	defer db.Close()
	var key, record []byte
	if err := db.QueryRow(`SELECT trees.key, record FROM trees, memory WHERE id = $1 AND run = $2`, entry.TreeOf(run), run).Scan(&key, &record); err != nil {
		h.Fatal(err)
	}
	return [][]byte{key, record}
}

func TestRetainErasesMemoryToo(t *testing.T) {
	h := newHouse(t, "")
	run := h.run("retain: 1d\npermits: [{op: 'memory.*'}]\nsteps: {a: {call: {op: memory.put, args: {space: s, key: k, value: v}}}}").get("run")
	h.pass(day)
	h.want(h.show(run), "erased", "true", "erasure.memory", "1", "erasure.by", "null")
}
