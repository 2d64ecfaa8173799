//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// The script beside the home says what it holds.
func TestAReleasedHomesModelCallsReplayAndItsConversationGoesOn(t *testing.T) {
	d, ids := deskFrom(t, "testdata/homes/models/names.txt")
	var asked atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"content": %q}}]}`, `{"why": "so", "answer": 7}`)
	}))
	t.Cleanup(provider.Close)
	config := regexp.MustCompile(`http://127.0.0.1:\d+`).ReplaceAllString(d.read("fixture/home/behest.yaml"), provider.URL)
	d.must(os.WriteFile(d.home.Path(home.Config), []byte(config), 0o600))

	d.want(d.behest("replay", "--all"), "state", "same", "runs", "3")
	d.want(d.behest("replay", ids["acts"], "--task", "fixture/acts.yaml"), "state", "same")
	// Its cached tokens keep the price of input, at which they were charged.
	d.want(d.behest("show", ids["agent"]), `budget.#(meter=="USD").spent`, "0.000612")

	request := func() gjson.Result { return d.behest("requests", ids["held"]).Get("0") }
	d.want(d.behest("approve", request().Get("id").Str), "state", "done")
	// The provider's new port has suspended the model's permit.
	d.until("the renewal", func() bool { return request().Get("kind").Str == "renewal" })
	d.want(d.behest("approve", request().Get("id").Str), "state", "done")
	d.want(d.behest("resume", ids["held"]), "state", "done", "output", "7")
	if asked.Load() != 1 {
		t.Errorf("the model was asked %d times", asked.Load())
	}
	d.want(d.behest("replay", "--all"), "state", "same")
	d.want(d.behest("verify", "--checkpoint", "fixture/checkpoint"), "ok", "true")
}
