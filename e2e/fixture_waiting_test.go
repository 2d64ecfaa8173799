//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// The script beside the home says what it holds.
func TestAReleasedHomeReplaysByItsOwnRulesAndCarriesOnByTodays(t *testing.T) {
	d, ids := deskFrom(t, "testdata/homes/waiting/names.txt")
	var paid atomic.Int32
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			paid.Add(1)
		}
		fmt.Fprint(w, "{}")
	}))
	t.Cleanup(shop.Close)
	config := regexp.MustCompile(`http://127.0.0.1:\d+`).ReplaceAllString(d.read("fixture/home/behest.yaml"), shop.URL)
	d.must(os.WriteFile(d.home.Path(home.Config), []byte(config), 0o600))
	request := func(name string) gjson.Result { return d.behest("requests", ids[name]).Get("0") }

	d.want(d.behest("verify", "--checkpoint", "fixture/checkpoint"), "ok", "true")
	d.want(d.behest("replay", "--all"), "state", "same", "runs", "8")
	d.want(d.behest("show", ids["twice"]), "recent.#.state|@ugly", `["done","done","denied"]`)
	d.want(d.behest("show", ids["disabled"]), "recent.0.state", "denied")

	d.want(d.behest("approve", request("held").Get("id").Str), "state", "done")
	d.want(d.behest("resume", ids["held"]), "state", "done")
	d.want(request("expired"), "kind", "renewal")
	d.want(d.behest("approve", request("expired").Get("id").Str), "state", "done")

	d.behest("answer", request("doubted").Get("id").Str, "retry")
	d.want(request("doubted"), "reasons.#.code|@ugly", `["spent","over_budget"]`)
	d.want(d.behest("approve", request("doubted").Get("id").Str), "state", "done")
	if paid.Load() != 1 {
		t.Errorf("the shop was paid %d times", paid.Load())
	}

	asKey := func(method, path, body string) gjson.Result {
		r, err := http.NewRequest(method, d.home.Address().URL+"/v1"+path, strings.NewReader(body))
		d.must(err)
		r.Header = http.Header{"Authorization": {"Bearer " + ids["key"]}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(r)
		d.must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		d.must(err)
		return gjson.ParseBytes(text)
	}
	d.want(asKey("POST", "/runs", `{"key": "march", "input": {"n": 7}}`), "run", ids["keyed"])
	d.want(asKey("POST", "/runs", `{"key": "march", "input": {"n": 8}}`), "status", "409")
	d.want(asKey("GET", "/runs/"+ids["removed"], ""), "status", "403")
	d.want(asKey("POST", "/runs/"+ids["keyed"]+"/signal", `{"name": "go"}`), "run", ids["keyed"])
	d.want(d.behest("resume", ids["keyed"]), "state", "done", "output", "7")

	d.want(d.behest("replay", "--all"), "state", "same")
	d.want(d.behest("verify", "--checkpoint", "fixture/checkpoint"), "ok", "true")
}
