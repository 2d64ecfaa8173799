package scenario

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"behest/internal/audit/replay"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/server/home"
)

// waitingAfter makes a run of about so many entries, whose last call is held for a person.
func (h *house) waitingAfter(entries int) string {
	a := h.open(`
expires: 30d
budget: {EUR: 1e9}
permits:
  - {op: bank.suppliers}
  - {op: bank.transfer, args: {iban: {from: {op: bank.suppliers, field: "suppliers[].iban"}}, amount: {min: 1}}}`)
	a.call("bank_suppliers", "{}")
	for i := range entries/3 - 1 {
		a.want(a.pay("GB1", i+1), "state", "done")
	}
	a.want(a.pay("XX1", 1), "state", "waiting")
	return a.run
}

// copyRun appends a run's entries again, in a tree of their own. That is far quicker than making its calls.
func (h *house) copyRun(run string, times int) {
	l, from := h.server.Ledger(), entry.TreeOf(run)
	var records []*ledger.Record
	err := replay.Each(l, from, func(r *ledger.Record) error { records = append(records, r); return nil })
	for ; times > 0 && err == nil; times-- {
		issued, _ := entry.RunIssued.Decode(records[0].Payload)
		if run, _, err = l.Issue(h.Context(), records[0].By, "", issued.(*entry.Issued)); err != nil {
			break
		}
		renamed := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(from), []byte(entry.TreeOf(run))) }
		err = l.Update(h.Context(), entry.TreeOf(run), func(tx *ledger.Tx) (err error) {
			for _, r := range records[1:] {
				var e entry.Entry
				var payload any
				if err = json.Unmarshal(renamed(r.Line), &e); err == nil && r.Payload != nil {
					payload, err = e.Kind.Decode(renamed(r.Payload))
				}
				if err != nil {
					return err
				}
				tx.Append(e.Subject, payload)
			}
			return nil
		})
	}
	if err != nil {
		h.Fatal(err)
	}
}

// BenchmarkConsole reads pages of a home with BEHEST_BENCH_ENTRIES entries, in runs of 1,000 that each wait for a person,
// and one run of 10,000. The server starts afresh for each figure. BEHEST_BENCH_HOME keeps the home for another time.
func BenchmarkConsole(b *testing.B) {
	entries, _ := strconv.Atoi(cmp.Or(os.Getenv("BEHEST_BENCH_ENTRIES"), "50000"))
	h := emptyHouse(b)
	h.home = home.Home(cmp.Or(os.Getenv("BEHEST_BENCH_HOME"), string(h.home)))
	h.configure("")
	h.start(server.Options{})
	if h.must("GET /runs", nil).get("#") == "0" {
		h.waitingAfter(10_000)
		h.copyRun(h.waitingAfter(1000), entries/1000-11)
	}
	// What is counted in the background has to catch up first.
	h.must("GET /stats", nil)
	runs := h.must("GET /runs?limit=100000", nil).at("*.run").v.([]any)
	long, runs := entry.TreeOf(runs[len(runs)-1].(string)), runs[:len(runs)-1]
	h.want(h.must("POST /replay", object{"runs": runs[:1]}), "state", "same")
	total, _ := h.server.Ledger().Length(long)
	for _, run := range runs {
		n, _ := h.server.Ledger().Length(entry.TreeOf(run.(string)))
		total += n
	}
	b.Logf("%d entries in %d runs, and %s open requests", total, len(runs)+1, h.must("GET /inbox", nil).get("open"))

	v := h.visitor()
	each := func(i int) string { return entry.TreeOf(runs[i%len(runs)].(string)) }
	for _, page := range []struct {
		name, address string
		tree          func(int) string
	}{
		{"inbox", "requests/req_%s_1", each}, {"run", "runs/run_%s", each}, {"why", "effects/eff_%s_300", each},
		{"long-run", "runs/run_%s", func(int) string { return long }}, {"long-why", "effects/eff_%s_300", func(int) string { return long }},
	} {
		b.Run(page.name, func(b *testing.B) {
			h.restart()
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				response, err := v.client.Get(h.url + "/console/" + fmt.Sprintf(page.address, page.tree(len(took))))
				if err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(response, err)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				took = append(took, time.Since(began))
			}
			b.ReportMetric(took[0].Seconds()*1000, "first-ms")
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "slowest-ms")
		})
	}
}
