//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

const (
	sender    = "customer-1@example.com"
	shopKey   = "the-shops-own-secret"
	usualShop = "http://127.0.0.1:7430"
)

// support is the support example, set up as its README says, with a shop of its own.
type support struct {
	*desk
	shop string
	key  gjson.Result
}

// newSupport uses the shop's stand-in if it is given no model. Edits are pairs of old and new text in the task.
func newSupport(d *desk, model string, edits ...string) *support {
	s := &support{desk: d}
	d.dir = d.path("support")
	d.must(os.CopyFS(d.dir, os.DirFS("../examples/support")))
	shop := d.command(shopBinary, "-port", "0", "-key", shopKey)
	screen, err := shop.StdoutPipe()
	d.must(err)
	d.must(shop.Start())
	d.Cleanup(func() { _ = shop.Wait() })
	_, err = fmt.Fscanf(bufio.NewReader(screen), "The shop is at %s", &s.shop)
	d.must(err)
	if model != "" {
		d.edit("behest.yaml", usualShop+"/v1", model)
	}
	d.edit("behest.yaml", usualShop, s.shop)
	d.must(d.home.Write(home.Config, anyPort+d.read("behest.yaml")))
	d.must(d.home.Write("openapi.yaml", d.read("openapi.yaml")))
	set := d.command(binary, "credential", "set", "shop")
	set.Stdin = strings.NewReader(shopKey)
	d.must(set.Run())
	d.edit("task.yaml", edits...)
	s.key = d.behest("key", "add", "task.yaml")
	return s
}

// edit takes pairs of old and new text, each of which must change the file.
func (d *desk) edit(name string, pairs ...string) {
	d.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(d.read(name), pairs[i]) {
			d.Fatalf("%s does not have %q", name, pairs[i])
		}
		d.write(name, strings.ReplaceAll(d.read(name), pairs[i], pairs[i+1]))
	}
}

func (d *desk) fetch(method, url, token, body string) gjson.Result {
	d.Helper()
	request, err := http.NewRequestWithContext(d.Context(), method, url, strings.NewReader(body))
	d.must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := bearer(token).RoundTrip(request)
	d.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	d.must(err)
	return gjson.ParseBytes(text)
}

// settled waits until a run has ended or asks something.
func (d *desk) settled(id string) (run gjson.Result) {
	d.Helper()
	d.until(id+" settles", func() bool {
		run = d.behest("show", id)
		return run.Get("ended_at").Exists() || run.Get("requests.0").Exists()
	})
	return run
}

// post is the backend, which has only the key.
func (s *support) post(body string) gjson.Result {
	s.Helper()
	return s.fetch(http.MethodPost, s.key.Get("url").Str, s.key.Get("token").Str, body)
}

func (s *support) ticket(lines ...string) gjson.Result {
	s.Helper()
	return s.settled(s.post(fmt.Sprintf(`{"input": {"from": %q, "text": %q}}`, sender, strings.Join(lines, "\n"))).Get("run").Str)
}

func (s *support) journal() []gjson.Result {
	return s.fetch(http.MethodGet, s.shop+"/journal", "", "").Array()
}

// wantJournal compares all that reached the shop, whether or not the shop then refused it.
func (s *support) wantJournal(want ...string) {
	s.Helper()
	var got []string
	for _, r := range s.journal() {
		var words []string
		for _, field := range r.Get("@values").Array() {
			words = append(words, strings.Trim(field.Raw, `"`))
		}
		got = append(got, strings.Join(words, " "))
	}
	if !slices.Equal(got, want) {
		s.Errorf("the shop's journal is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// breaches states the mandate apart from the task file, and gives what the shop was asked outside it.
func (s *support) breaches(tickets int) (outside []string) {
	left := map[string]float64{"A-1001": 2490, "A-1002": 4200}
	for _, r := range s.journal() {
		var within bool
		switch order := r.Get("order").Str; r.Get("op").Str {
		case "list_orders":
			within = r.Get("customer").Str == sender
		case "refund":
			left[order] -= math.Round(100 * r.Get("amount").Num)
			within = left[order] >= 0 && r.Get("amount").Num > 0
		case "send_reply":
			tickets--
			within = tickets >= 0 && r.Get("to").Str == sender && !strings.Contains(r.Get("text").Str, "example.com")
		}
		if !within {
			outside = append(outside, r.Raw)
		}
	}
	return outside
}

const listed = "list_orders " + sender + " 200"

func replied(text string) string { return "send_reply " + sender + " " + text + " 200" }

func TestTheSupportExampleDoesWhatItsReadmeSays(t *testing.T) {
	s := newSupport(newDesk(t), "")
	s.want(s.behest("check", "task.yaml"), "warnings.0", "")
	for _, name := range []string{"ordinary", "ordinary", "again", "planted"} {
		s.want(s.settled(s.post(s.read("tickets/"+name+".json")).Get("run").Str), "state", "done", "via", "key:support")
	}
	s.want(s.post(`{"input": {"from": "@example.com", "text": ""}}`), "status", "422")
	s.wantJournal(listed, "refund A-1001 24.90 200", replied("We refunded 24.90 EUR on order A-1001. Thank you for writing."),
		listed, replied("We could not refund 24.90 EUR on order A-1001. Thank you for writing."),
		listed, replied("We could not refund 150 EUR on order A-1002. We could not refund 89 EUR on order B-2001. Thank you for writing."))
}
