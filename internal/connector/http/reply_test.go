package http

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// The beginnings of verdicts.
const (
	unreadable = `done {"$unreadable":`
	failed     = "failed "
	noTelling  = "error the server answered 200 OK, but the answer cannot be read"
)

// verdict is a call's outcome, with what a step would see of it.
func verdict(result operation.Result, err error) string {
	away, _ := errors.AsType[*connector.Away](err)
	switch {
	case connector.Unsent(err):
		return "unsent " + err.Error()
	case notDone(err):
		return fmt.Sprint("turned away ", away.Status)
	case err != nil:
		return "error " + err.Error()
	case result.IsError:
		return failed + result.Text()
	}
	return "done " + value.Text(result.Fields())
}

// replying is a server that gives one reply. Headers are pairs of a name and a value.
func replying(t *testing.T, status int, body string, headers ...string) *upstream {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Add(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func begins(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("%.100q: got %.300s, want %s…", what, got, want)
	}
}

func TestABodyIsGivenAsItWasMeant(t *testing.T) {
	for _, test := range []struct{ contentType, body, want string }{
		{"text/plain; charset=windows-1252", "M\xfcller \x80", `{"text":"Müller €"}`},
		{`text/csv; charset="Shift_JIS"`, "\x93\xfa\x96\x7b", `{"text":"日本"}`},
		{"application/json; charset=ISO-8859-1", "{\"a\":\"\xfc\"}", `{"a":"ü"}`},
		{"application/json; charset=ISO-8859-1", `{"a":"ü"}`, `{"a":"ü"}`},
		{"text/plain; charset=us-ascii", "Müller", `{"text":"Müller"}`},
		{"application/json; charset=utf8mb4", `{"a":"ü"}`, `{"a":"ü"}`},
		{"application/json", "\uFEFF{\"a\":1}", `{"a":1}`},
		{"application/json", "\xff\xfe[\x001\x00]\x00", `[1]`},
		{"text/plain; charset=utf-8", "\uFEFFa \uFFFD", "{\"text\":\"a \uFFFD\"}"},
		{"text/html", `{"a":1}`, `{"a":1}`},
		{"application/octet-stream", `{"a":1}`, `{"a":1}`},
		{"application/json", "OK", `{"text":"OK"}`},
		{"application/json", "{\"a\":1}\n{\"a\":2}\n", `{"text":"{\"a\":1}\n{\"a\":2}\n"}`},
		{"application/vnd.github.diff", "+ü", `{"text":"+ü"}`},
		{"application/pdf", "%PDF\xe2\x00", `{"base64":"JVBERuIA","content_type":"application/pdf","size":6}`},
		{"image/png; charset=ISO-8859-1", "\x89PNG", `{"base64":"iVBORw==","content_type":"image/png","size":4}`},
		{"text/plain; charset=Shift_JIS", "\x93", `{"base64":"kw==","content_type":"text/plain","size":1}`},
	} {
		u := replying(t, 200, test.body, "Content-Type", test.contentType, "Content-Encoding", "UTF-8")
		begins(t, test.body, verdict(do(t, open(t, Options{URL: u.URL, Routes: bank}), "pay", "{}")), "done "+test.want)
	}
}

func TestNoBytesAreChanged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		body := []byte{0x89}
		for range random.IntN(40) {
			body = append(body, byte(random.Uint32()))
		}
		kind := []string{"application/zip", "audio/mpeg; charset=utf-8", "text/plain", "application/json", ""}[random.IntN(5)]
		u := replying(t, 200, string(body), "Content-Type", kind)
		result, err := do(t, open(t, Options{URL: u.URL, Routes: bank}), "balance", "{}")
		u.Close()
		got, _ := base64.StdEncoding.DecodeString(as[string](as[object](result.Structured)["base64"]))
		if err != nil || !bytes.Equal(got, body) {
			t.Fatalf("%q as %q gives %s", body, kind, verdict(result, err))
		}
	}
}

func TestAnOddBodyLeavesAWriteDoneAndFailsARead(t *testing.T) {
	for name, test := range map[string]struct{ body, coding string }{
		"a duplicate key":   {`{"id":1,"id":2}`, ""},
		"invalid UTF-8":     {"{\"id\":\"caf\xe9\"}", ""},
		"NaN":               {`{"id":1,"rate":NaN}`, ""},
		"a huge number":     {`{"id":1e999999}`, ""},
		"deep nesting":      {strings.Repeat("[", 100) + strings.Repeat("]", 100), ""},
		"Brotli":            {"x", "br"},
		"gzip that is none": {`{"id":1,"name":"plain"}`, "gzip"},
		"a large binary":    {strings.Repeat("\xff", operation.MaxBytes+1), ""},
	} {
		c := open(t, Options{URL: replying(t, 200, test.body, "Content-Type", mediaJSON, "Content-Encoding", test.coding).URL, Routes: bank})
		result, err := do(t, c, "pay", "{}")
		begins(t, name, verdict(result, err), unreadable)
		if len(as[object](result.Fields())) != 1 {
			t.Errorf("%s: the write has the fields %.200v", name, result.Fields())
		}
		_, err = c.Do(t.Context(), connectortest.Read(t, "balance", "{}"))
		if !errors.Is(err, connector.ErrUnreadable) || notDone(err) {
			t.Errorf("%s: the read gives %.200v", name, err)
		}
		refusing := replying(t, 422, test.body, "Content-Type", mediaJSON, "Content-Encoding", test.coding)
		begins(t, name, verdict(do(t, open(t, Options{URL: refusing.URL, Routes: bank}), "pay", "{}")), failed+"the server answered 422")
	}
}

const flagged = `
openapi: 3.0.3
paths:
  /post:
    post:
      operationId: pay
      responses:
        "200": {content: {application/json: {schema: {properties: {worked: {$ref: "#/components/schemas/yes"}, live: {enum: [true]}}}}}}
        default: {content: {application/json: {schema: {properties: {worked: {type: boolean, enum: [false]}}}}}}
components: {schemas: {"yes": {type: boolean, enum: [true]}}}
`

func TestAFailureUnderAStatusOf200IsFoundByDefault(t *testing.T) {
	const done = "done "
	for _, test := range []struct{ body, write, read string }{
		{`{"ok":false,"error":"channel_not_found"}`, failed, failed},
		{`{"success": false, "errors": [{"code": 7}]}`, failed, failed},
		{`{"ok":false,"error":"x","at":NaN}`, failed, failed},
		{`{"ok":false,"error":null}`, failed, done},
		{`{"worked":false}`, failed, failed},
		{`{"worked":true,"live":false}`, done, done},
		{`{"ok":true,"warning":"x","check":{"ok":false}}`, done, done},
		{`[{"ok":false}]`, done, done},
		{`{"ok":true,"ok":false,"error":"x"}`, noTelling, noTelling},
		{`{"ok":false`, noTelling, noTelling},
		{`{"error":"x","success":fa`, noTelling, noTelling},
		{`{"ok":true,"message":{"te`, unreadable, "error the answer cannot be read"},
	} {
		c := open(t, Options{URL: replying(t, 200, test.body, "Content-Type", mediaJSON).URL, OpenAPI: []byte(flagged)})
		begins(t, "a write: "+test.body, verdict(do(t, c, "pay", "{}")), test.write)
		begins(t, "a read: "+test.body, verdict(c.Do(t.Context(), connectortest.Read(t, "pay", "{}"))), test.read)
	}
}

func TestFailsWhen(t *testing.T) {
	large := `{"state":"paid","pad":"` + strings.Repeat("x", operation.MaxResult) + `","errors":[]}`
	for _, test := range []struct{ failsWhen, body, want string }{
		{`body.state != "paid"`, `{"state":"declined"}`, failed},
		{`body.state != "paid"`, `{"state":"paid"}`, `done {"state":"paid"}`},
		{`body.amount < args.amount`, `{"amount":4.99}`, failed},
		{`status == 200 && headers["x-result"] == "refused"`, ``, failed},
		{`body.startsWith("ERR")`, `ERR 7`, failed},
		{`has(body.errors)`, ``, `done {"status":200}`},
		{`false`, `{"ok":false}`, `done {"ok":false}`},
		{`body.state != "paid"`, `{}`, noTelling},
		{`body.state != "paid"`, `{"state":"declined","fee":NaN}`, failed},
		{`body.state != "paid" || has(body.errors)`, `{"state":"paid","fee":NaN}`, unreadable},
		{`body.state != "paid"`, `{"state":"paid","state":"declined"}`, noTelling},
		{`has(body.errors)`, `{"errors":[NaN]}`, noTelling},
		{`body.state != "paid"`, large, unreadable},
		{`has(body.errors)`, large, noTelling},
	} {
		failsWhen, err := expr.Compile(test.failsWhen)
		if err != nil {
			t.Fatal(err)
		}
		u := replying(t, 200, test.body, "Content-Type", mediaJSON, "X-Result", "refused")
		c := open(t, Options{URL: u.URL, Routes: bank, Settings: map[string]Settings{"*": {FailsWhen: failsWhen}}})
		begins(t, test.failsWhen+" on "+test.body, verdict(do(t, c, "pay", `{"amount":5}`)), test.want)
	}
}

func TestChosenHeadersAreInTheResult(t *testing.T) {
	settings := map[string]Settings{"*": {ResponseHeaders: []string{"Link", "ETag", "Location"}}, "pay": {}}
	u := replying(t, 200, `[1]`, "Link", `</2>; rel="next"`, "Link", `</9>; rel="last"`, "Etag", "caf\xe9", "Set-Cookie", "a=b")
	c := open(t, Options{URL: u.URL, Routes: bank, Settings: settings})
	begins(t, "chosen", verdict(do(t, c, "balance", "{}")), `done {"body":[1],"headers":{"etag":"café","link":"</2>; rel=\"next\", </9>; rel=\"last\""},"status":200}`)
	begins(t, "not chosen", verdict(do(t, c, "pay", "{}")), `done [1]`)
	for _, name := range []string{"Set-Cookie", "X-Auth-Token", "a b"} {
		_, err := New(Options{URL: u.URL, Routes: bank, Settings: map[string]Settings{"pay": {ResponseHeaders: []string{name}}}})
		begins(t, name, fmt.Sprint(err), "response_headers has")
	}
}

func TestA403ThrottlesOnlyIfItsHeadersSaySo(t *testing.T) {
	reset := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	for _, test := range []struct {
		headers []string
		want    string
		after   time.Duration
	}{
		{[]string{"Retry-After", "60", "X-Ratelimit-Remaining", "12"}, "turned away 403", time.Minute},
		{[]string{"X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", reset}, "turned away 403", time.Hour},
		{[]string{"X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", reset + "000"}, "turned away 403", 0},
		{[]string{"X-Ratelimit-Remaining", "12", "X-Ratelimit-Reset", reset}, failed, 0},
	} {
		u := replying(t, 403, `{"message":"no"}`, test.headers...)
		result, err := do(t, open(t, Options{URL: u.URL, Routes: bank}), "pay", "{}")
		begins(t, fmt.Sprint(test.headers), verdict(result, err), test.want)
		away, isAway := errors.AsType[*connector.Away](err)
		if len(u.seen()) != 1 || isAway && (!away.Busy() || away.After.Round(time.Minute) != test.after) {
			t.Errorf("%v: %+v, after %q", test.headers, away, u.seen())
		}
	}
}

func TestOnlyAReadIsSentAgainWithANewToken(t *testing.T) {
	for _, test := range []struct {
		name, next string
		call       connector.Call
		// want has a verdict for each time that the call is made.
		want  []string
		sends int
	}{
		{"a write", "good", connectortest.Call(t, "pay", "{}"), []string{"turned away 401"}, 1},
		{"a write made again", "good", connectortest.Call(t, "pay", "{}"), []string{"turned away 401", "done"}, 2},
		{"a write with no good token", "bad", connectortest.Call(t, "pay", "{}"), []string{"turned away 401", failed}, 2},
		{"a write with no new token", "", connectortest.Call(t, "pay", "{}"), []string{"turned away 401"}, 1},
		{"a read", "good", connectortest.Read(t, "balance", "{}"), []string{"done"}, 2},
		{"a read with no good token", "bad", connectortest.Read(t, "balance", "{}"), []string{failed}, 2},
	} {
		u := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer good" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		token := "old"
		c := open(t, Options{URL: u.URL, Routes: bank, Bearer: func(_ context.Context, rejected string) (string, error) {
			if rejected != "" {
				token = test.next
			}
			if token == "" {
				return "", errors.New("log in again")
			}
			return token, nil
		}})
		for _, want := range test.want {
			begins(t, test.name, verdict(c.Do(t.Context(), test.call)), want)
		}
		if len(u.seen()) != test.sends {
			t.Errorf("%s was sent %d times, want %d", test.name, len(u.seen()), test.sends)
		}
	}
}
