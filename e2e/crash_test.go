//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

const trip = `
purpose: Book a trip
otherwise: deny
permits: [{op: "agency.*"}]
acts:
  book: {input: {what: {type: string}}, call: {op: agency.book, args: {what: "${{ input.what }}"}}}
  cancel: {input: {booking: {type: string}}, call: {op: agency.cancel, args: {what: "${{ input.booking }}"}}}
steps:
  flight: {act: book, with: {what: flight}, compensate: cancel}
  hotel: {needs: flight, act: book, with: {what: hotel}, compensate: cancel}
  car: {needs: hotel, act: book, with: {what: car}, compensate: cancel}
`

const agencyConfig = anyPort + `
connectors:
  agency:
    http: {url: %q}
    operations:
      book: {method: POST, path: /book, input: {what: {type: string}}, on_doubt: %[2]s}
      cancel: {method: POST, path: /cancel, input: {what: {type: string}}, on_doubt: %[2]s}
`

// tripRequests is what an undisturbed run asks of the agency. There is no car to be had.
var tripRequests = []string{"book flight", "book hotel", "book car", "cancel hotel-1", "cancel flight-1"}

// blow is the moment of a kill: at so many entries, or as the agency has a request in hand.
type blow struct {
	entries       int
	before, after string
}

// agency is the witness. It does all that it is asked, however often, unless an idempotency key repeats.
type agency struct {
	blow
	mu      sync.Mutex
	victim  *victim
	journal []string
	keys    map[string]bool
}

func confirmation(what string) string { return fmt.Sprintf(`{"booking": "%s-1"}`, what) }

func (a *agency) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	// OPTIONS only asks whether it is up.
	if err != nil || r.Method == http.MethodOptions {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	what, key := gjson.GetBytes(body, "what").Str, r.Header.Get("Idempotency-Key")
	asked := r.URL.Path[1:] + " " + what
	if asked == a.before && !a.victim.killed() {
		a.victim.kill()
		return
	}
	if what == "car" {
		w.WriteHeader(http.StatusConflict)
	} else if key == "" || !a.keys[key] {
		a.journal, a.keys[key] = append(a.journal, asked), true
	}
	if asked == a.after {
		a.victim.kill()
	}
	fmt.Fprint(w, confirmation(what))
}

func (a *agency) done() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.journal)
}

func TestABookingIsCompensatedOnceWhereverItIsKilled(t *testing.T) {
	for policy, onDoubt := range map[string]string{"keyed": "{keyed: {header: Idempotency-Key}}", "ask": "ask"} {
		// The home's own server runs this one, and nothing kills it.
		var entries int
		t.Run(policy+"/undisturbed", func(t *testing.T) {
			d := newSerialDesk(t)
			run, _ := d.finishTrip(d.agency(onDoubt, blow{}))
			entries = int(d.behest("log", run).Get("#").Int())
		})
		var blows []blow
		for n := range entries {
			blows = append(blows, blow{entries: n + 1})
		}
		for _, request := range tripRequests {
			blows = append(blows, blow{before: request}, blow{after: request})
		}
		t.Logf("%s: %d kills, of which %d at an entry", policy, len(blows), entries)
		for _, b := range blows {
			t.Run(fmt.Sprintf("%s/%+v", policy, b), func(t *testing.T) { newDesk(t).survive(onDoubt, b) })
		}
	}
}

func (d *desk) agency(onDoubt string, b blow) *agency {
	a := &agency{blow: b, keys: map[string]bool{}}
	server := httptest.NewServer(a)
	d.Cleanup(server.Close)
	d.must(d.home.Write(home.Config, fmt.Sprintf(agencyConfig, server.URL, onDoubt)))
	d.write("trip.yaml", trip)
	return a
}

func (d *desk) survive(onDoubt string, b blow) {
	a := d.agency(onDoubt, b)
	v := d.victim(cmp.Or(b.entries, math.MaxInt32))
	a.mu.Lock()
	a.victim = v
	a.mu.Unlock()
	// Given an address, the command starts no server of its own when this one dies.
	first := d.command(binary, "run", "trip.yaml", "--key", "trip", "--no-wait")
	first.Env = append(first.Env, "BEHEST_URL="+d.home.Address().URL)
	said, _ := first.CombinedOutput()
	d.Logf("%s", said)
	d.until("the server has been killed", v.killed)

	run, asked := d.finishTrip(a)
	switch {
	// A refusal of a resend does not prove that the first send did nothing, so only the car may need a person.
	case onDoubt != "ask" && len(asked) > 0 && !slices.Equal(asked, []string{"book car"}):
		d.Errorf("a person was asked about the keyed calls %q", asked)
	case onDoubt == "ask" && b.entries == 0 && !slices.Equal(asked, []string{b.before + b.after}):
		d.Errorf("a person was asked about %q, and not just the call whose reply was lost", asked)
	}
	d.want(d.behest("runs"), "#", "1", "0.run", run)
}

// finishTrip sees the run to its end, answering truthfully from the journal, and checks what the agency did.
// It gives the calls that a person had to settle.
func (d *desk) finishTrip(a *agency) (id string, inDoubt []string) {
	want, failedAt := []string{"book flight", "book hotel", "cancel hotel-1", "cancel flight-1"}, "car"
	var run gjson.Result
	d.until("the run ends", func() bool {
		run = d.outcome("run", "trip.yaml", "--key", "trip", "--no-wait")
		for _, r := range run.Get("requests").Array() {
			what := r.Get("args.what").Str
			call := strings.TrimPrefix(r.Get("op").Str, "agency.") + " " + what
			if r.Get("kind").Str == "in_doubt" {
				inDoubt = append(inDoubt, call)
			}
			switch {
			case r.Get("kind").Str != "in_doubt":
				// A cancellation that did not happen has failed, and a failed compensation asks.
				d.want(r, "choices|@ugly", `["retry","skip"]`)
				d.behest("answer", r.Get("id").Str, "retry")
			case slices.Contains(a.done(), call):
				d.behest("answer", r.Get("id").Str, "happened", "--result", confirmation(what))
			default:
				d.behest("answer", r.Get("id").Str, "not-happened")
				// A booking that never arrived fails its step, so the trip turns back there.
				if i := slices.Index(want[:len(want)/2], call); i >= 0 {
					want, failedAt = slices.Delete(want, i, len(want)-i), what
				}
			}
		}
		return run.Get("ended_at").Exists()
	})
	if got := a.done(); !slices.Equal(got, want) {
		d.Errorf("the agency did %q, want %q", got, want)
	}
	d.want(run, "state", "failed", "error.step", failedAt)
	d.behest("verify")
	return run.Get("run").Str, inDoubt
}
