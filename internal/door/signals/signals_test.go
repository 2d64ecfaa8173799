package signals_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/door/signals"
	"behest/internal/door/signals/signalstest"
	"behest/internal/kernel/value"
)

type object = map[string]any

const changed = "caep/event-type/credential-change"

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func streamOf(t testing.TB, from *signalstest.Transmitter) *signals.Stream {
	keys, err := signals.KeysIn(from.Keys())
	if err != nil {
		t.Fatal(err)
	}
	return &signals.Stream{Issuer: signalstest.Issuer, Audience: signalstest.Audience, Subjects: []string{"ops@shop.example", "4711"}, Keys: keys}
}

// outcome is the kinds of a token's events, a refusal's code, or "later".
func outcome(token *signals.Token, err error) string {
	if refusal, ok := errors.AsType[*signals.Refusal](err); ok {
		return refusal.Code
	} else if err != nil {
		return "later"
	} else if token.Verifies {
		return "verified"
	}
	var kinds []string
	for _, e := range token.Events {
		kinds = append(kinds, e.Kind)
	}
	return strings.Join(kinds, " ")
}

func TestWhatEachTokenComesTo(t *testing.T) {
	from := signalstest.New()
	stream := streamOf(t, from)
	email := func(address string) object { return object{"format": "email", "email": address} }
	for name, c := range map[string]struct {
		event          string
		header, claims object
		want           string
	}{
		"a changed credential":  {want: "credential_reset"},
		"a recycled identifier": {event: "risc/event-type/identifier-recycled", want: "ownership_change"},
		"a recovery":            {event: "risc/event-type/recovery-activated", want: "recovery"},
		"a disabled account":    {event: "risc/event-type/account-disabled", want: "relationship_change"},
		"a verification":        {event: "ssf/event-type/verification", claims: object{"sub_id": object{"format": "opaque", "id": "stream"}}, want: "verified"},
		"an unknown type":       {event: "caep/event-type/session-established"},

		"a long typ":      {header: object{"typ": "application/SecEvent+JWT"}, want: "credential_reset"},
		"no kid":          {header: object{"kid": nil}, want: "credential_reset"},
		"an ID token":     {header: object{"typ": "JWT"}, claims: object{"events": nil, "sub": "4711"}, want: "invalid_request"},
		"an access token": {header: object{"typ": "at+jwt"}, want: "invalid_request"},
		"a plain JWT":     {header: object{"typ": "JWT"}, want: "credential_reset"},
		"no typ":          {header: object{"typ": nil}, want: "credential_reset"},
		"no algorithm":    {header: object{"alg": "none"}, want: "invalid_request"},
		"a shared secret": {header: object{"alg": "HS256"}, want: "invalid_request"},
		"another kid":     {header: object{"kid": "other"}, want: "invalid_key"},

		"another issuer":     {claims: object{"iss": signalstest.Issuer + "/"}, want: "invalid_issuer"},
		"another audience":   {claims: object{"aud": []string{"other"}}, want: "invalid_audience"},
		"several audiences":  {claims: object{"aud": []string{"other", signalstest.Audience}}, want: "credential_reset"},
		"no jti":             {claims: object{"jti": nil}, want: "invalid_request"},
		"no iat":             {claims: object{"iat": nil}, want: "invalid_request"},
		"no events":          {claims: object{"events": object{}}, want: "invalid_request"},
		"a malformed event":  {claims: object{"events": object{"urn:x": 1}}, want: "invalid_request"},
		"from the future":    {claims: object{"iat": noon.Add(time.Hour).Unix()}, want: "invalid_request"},
		"six days old":       {claims: object{"iat": noon.AddDate(0, 0, -6).Unix()}, want: "credential_reset"},
		"eight days old":     {claims: object{"iat": noon.AddDate(0, 0, -8).Unix()}, want: "invalid_request"},
		"expired":            {claims: object{"exp": noon.Add(-time.Hour).Unix()}, want: "invalid_request"},
		"this account":       {claims: object{"sub_id": email("Ops@Shop.example")}, want: "credential_reset"},
		"another account":    {claims: object{"sub_id": email("other@shop.example")}},
		"by an alias":        {claims: object{"sub_id": object{"identifiers": []any{email("x@shop.example"), object{"sub": "4711"}}}}, want: "credential_reset"},
		"another's session":  {claims: object{"sub_id": object{"user": email("other@shop.example"), "session": object{"id": "4711"}}}},
		"a whole tenant":     {claims: object{"sub_id": object{"tenant": object{"id": "1"}}}, want: "credential_reset"},
		"a draft's, another": {claims: object{"events": object{"https://schemas.openid.net/secevent/" + changed: object{"subject": email("other@shop.example")}}}},
	} {
		if c.event == "" {
			c.event = changed
		}
		header, claims := from.Header(), signalstest.Claims(c.event, noon)
		for _, pair := range [][2]object{{header, c.header}, {claims, c.claims}} {
			for key, v := range pair[1] {
				if pair[0][key] = v; v == nil {
					delete(pair[0], key)
				}
			}
		}
		if got := outcome(stream.Read(t.Context(), from.Sign(header, value.Text(claims))+"\r\n", noon)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	claims := value.Text(signalstest.Claims(changed, noon))
	if got := outcome(stream.Read(t.Context(), signalstest.New().Sign(from.Header(), claims), noon)); got != "invalid_key" {
		t.Errorf("another key under the same kid: got %q", got)
	}
	if got := outcome(stream.Read(t.Context(), from.Sign(from.Header(), `{"iss":"other",`+claims[1:]), noon)); got != "invalid_request" {
		t.Errorf("a claim given twice: got %q", got)
	}
}

func TestKeysAreFetchedAgainButNotOften(t *testing.T) {
	first, second, now := signalstest.New(), signalstest.New(), noon
	var published atomic.Value
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprint(w, published.Load())
	}))
	defer server.Close()
	stream := streamOf(t, first)
	stream.Keys, _ = signals.KeysAt(server.URL, func() time.Time { return now })
	for i, step := range []struct {
		after     time.Duration
		published string
		from      *signalstest.Transmitter
		want      string
		fetches   int32
	}{
		{0, first.Keys(), first, "credential_reset", 1},
		{time.Second, second.Keys(), second, "later", 1},
		{time.Minute, second.Keys(), first, "credential_reset", 1},
		{0, second.Keys(), second, "credential_reset", 2},
		{time.Minute, second.Keys(), first, "invalid_key", 3},
		{time.Hour, "down", second, "later", 4},
		{time.Second, second.Keys(), second, "later", 4},
		{time.Minute, first.Keys(), second, "invalid_key", 5},
	} {
		now = now.Add(step.after)
		published.Store(step.published)
		got := outcome(stream.Read(t.Context(), step.from.Sign(step.from.Header(), value.Text(signalstest.Claims(changed, now))), now))
		if got != step.want || fetches.Load() != step.fetches {
			t.Errorf("step %d: got %q after %d fetches, want %q after %d", i, got, fetches.Load(), step.want, step.fetches)
		}
	}
}

func TestKeysThatAreRefused(t *testing.T) {
	for _, text := range []string{"", "[]", `{"keys": []}`, `{"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}`, `{"keys": [{"kty": "RSA", "n": "0vx7agoebGcQSuuPiLJXZg", "e": "AQAB"}]}`} {
		if _, err := signals.KeysIn(text); err == nil {
			t.Errorf("%s is taken", text)
		}
	}
	if _, err := signals.KeysAt("http://keys.example/jwks", time.Now); err == nil {
		t.Error("keys may come in clear")
	}
}

// FuzzRead tries each text as a whole token, which must be refused, and as claims that the transmitter signed.
func FuzzRead(f *testing.F) {
	from, other := signalstest.New(), signalstest.New()
	stream, claims := streamOf(f, from), value.Text(signalstest.Claims(changed, noon))
	f.Add(claims)
	f.Add(`{"sub_id":{"identifiers":[{"user":{"email":1}},null]},` + claims[1:])
	f.Add(other.Sign(from.Header(), claims))
	f.Fuzz(func(t *testing.T, text string) {
		if got := outcome(stream.Read(context.Background(), text, noon)); !strings.HasPrefix(got, "invalid_") {
			t.Fatalf("a token that the transmitter never signed comes to %q", got)
		}
		token, err := stream.Read(context.Background(), from.Sign(from.Header(), text), noon)
		if outcome(token, err) == "later" || err == nil && (token.Issuer != signalstest.Issuer || token.ID == "" || noon.Sub(token.IssuedAt) > signals.MaxAge || len(token.Events) > 4) {
			t.Fatalf("got %+v, %v", token, err)
		}
	})
}
