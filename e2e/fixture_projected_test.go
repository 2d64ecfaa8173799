//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/audit/stats"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/secret/keys"
	"behest/internal/server/home"
	"behest/internal/store"
)

// The script beside this home says what it holds. The JSON files there are what the released program made of it.
const projectedHome = "testdata/homes/projected/names.txt"

// wantAsReleased compares some JSON with what the released program gave.
func (d *desk) wantAsReleased(got, file string) {
	d.Helper()
	if want := d.read("fixture/" + file); !reflect.DeepEqual(gjson.Parse(got).Value(), gjson.Parse(want).Value()) {
		d.Errorf("got %s\nand the released program gave %s", got, want)
	}
}

// It opens the home's parts itself, since the figures depend on the time and the program has no clock to set.
func TestAReleasedHomeGivesTheSameStatistics(t *testing.T) {
	d, ids := deskFrom(t, projectedHome)
	released := gjson.Parse(d.read("fixture/stats.json"))
	master, err := keys.LoadMaster(d.home.Path(home.MasterKey))
	d.must(err)
	s, err := store.Open(t.Context(), d.home.Path(home.Database), time.Minute)
	d.must(err)
	defer func() { d.must(s.Close()) }()
	l, err := ledger.Open(t.Context(), s, master.Ledger(), released.Get("to").Time)
	d.must(err)

	fleet, err := stats.New(l.View, l.Projection(index.Stats)).Fleet(t.Context(), len(released.Get("days").Array()))
	d.must(err)
	text, err := json.Marshal(fleet)
	d.must(err)
	d.wantAsReleased(string(text), "stats.json")

	effects, err := l.Effects(t.Context(), index.EffectFilter{Op: "memory.put", State: "done", Issuer: "kim"})
	d.must(err)
	var runs []string
	for _, e := range effects {
		runs = append(runs, e.Run)
	}
	if want := []string{ids["unread"], ids["asked"], ids["kept"], ids["erased"]}; !slices.Equal(runs, want) {
		t.Errorf("the index has effects of %v, want %v", runs, want)
	}
}

func TestAReleasedHomeNotifiesOfEachRunOnceAndKeepsItsInvocations(t *testing.T) {
	d, ids := deskFrom(t, projectedHome)
	var mu sync.Mutex
	var heard []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		event, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, gjson.GetBytes(event, "data.run").Str)
	}))
	t.Cleanup(receiver.Close)
	config := regexp.MustCompile(`http://127.0.0.1:\d+`).ReplaceAllString(d.read("fixture/home/behest.yaml"), receiver.URL)
	d.must(os.WriteFile(d.home.Path(home.Config), []byte(config), 0o600))

	d.wantAsReleased(d.behest("invocations").Raw, "invocations.json")
	asClerk := func(args ...string) string {
		return d.output("env", append([]string{"BEHEST_TOKEN=" + ids["clerk"], binary, "--json"}, args...)...)
	}
	d.wantAsReleased(asClerk("invocations"), "invocations-of-clerk.json")
	// The clerk did not answer the request, and so is drilled on it only as its run's issuer.
	d.want(gjson.Parse(asClerk("drill", "--kind", "approval")), "starter", "false", "request.purpose", "Keep a note")

	// A receiver hears in order, so whatever was sent again would come before this run.
	d.write("last.yaml", "purpose: End at once\nsteps: {one: {compute: 1}}\n")
	last := d.behest("run", "last.yaml").Get("run").Str
	var all []string
	d.until("word of the last run", func() bool {
		mu.Lock()
		defer mu.Unlock()
		all = slices.Clone(heard)
		return slices.Contains(all, last)
	})
	if want := []string{ids["unread"], last}; !slices.Equal(all, want) {
		t.Errorf("the receiver heard of %v, want %v", all, want)
	}
}
