package signals_test

import (
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"testing"

	"behest/internal/door/signals"
	"behest/internal/door/signals/signalstest"
)

func TestWhatEachTypeOfEventComesTo(t *testing.T) {
	from := signalstest.New()
	stream := streamOf(t, from)
	stream.Issuer = "https://accounts.google.com"
	for want, events := range map[string][]string{
		"credential_reset": {"caep/event-type/credential-change", "caep/event-type/session-revoked", "risc/event-type/account-credential-change-required",
			"risc/event-type/credential-compromise", "risc/event-type/sessions-revoked", "oauth/event-type/token-revoked", "oauth/event-type/tokens-revoked",
			"oauth/event-type/client-credential-changed"},
		"ownership_change": {"risc/event-type/identifier-changed", "risc/event-type/identifier-recycled"},
		"recovery":         {"risc/event-type/recovery-activated", "risc/event-type/recovery-information-changed"},
		"relationship_change": {"caep/event-type/token-claims-change", "risc/event-type/account-disabled", "risc/event-type/account-purged",
			"risc/event-type/opt-out-effective", "oauth/event-type/client-disabled"},
		"verified": {"risc/event-type/verification", "ssf/event-type/verification"},
		"": {"risc/event-type/account-enabled", "risc/event-type/opt-in", "risc/event-type/opt-out-initiated", "risc/event-type/opt-out-cancelled",
			"oauth/event-type/client-enabled", "caep/event-type/session-established", "caep/event-type/session-presented", "caep/event-type/assurance-level-change",
			"caep/event-type/device-compliance-change", "caep/event-type/risk-level-change", "ssf/event-type/stream-updated"},
	} {
		for _, event := range events {
			if got := outcome(stream.Read(t.Context(), from.AsGoogle(event, object{"sub": "4711"}, noon), noon)); got != want {
				t.Errorf("%s: got %q, want %q", event, got, want)
			}
		}
	}
}

func TestWhomAnEventIsAbout(t *testing.T) {
	const refresh = "1//0g-the-refresh-token-of-the-login"
	from := signalstest.New()
	sub := func(id string) object {
		return object{"subject_type": "iss-sub", "iss": signalstest.Google, "sub": id}
	}
	token := func(alg, id string) object {
		return object{"subject_type": "oauth_token", "token_identifier_alg": alg, "token": id}
	}
	hashed := func(text string, alphabet *base64.Encoding) object {
		inner := sha512.Sum512([]byte(text))
		outer := sha512.Sum512(inner[:])
		return token("hash_base64_sha512_sha512", alphabet.EncodeToString(outer[:]))
	}
	known := &signals.Login{Issuer: "https://accounts.google.com", Subject: "4711", Email: "ops@shop.example", Tokens: []string{"the-access-token", refresh}}
	nameless := &signals.Login{Tokens: []string{refresh}}
	address := []string{"ops@shop.example"}
	for name, c := range map[string]struct {
		written []string
		login   *signals.Login
		subject object
		counts  bool
	}{
		"the login's sub":               {nil, known, sub("4711"), true},
		"another sub":                   {nil, known, sub("4712"), false},
		"another sub, which is written": {[]string{"4712"}, known, sub("4712"), true},
		"another issuer's sub":          {nil, known, object{"iss": "https://other.example", "sub": "4712"}, true},
		"what may be an alias":          {nil, known, object{"email": "alias@shop.example"}, true},
		"a sub, with no ID token":       {nil, nameless, sub("4712"), true},

		"a sub, where only an address is written": {address, nil, sub("4712"), true},
		"an address, where only a sub is written": {[]string{"4711"}, nil, object{"email": "ops@shop.example"}, true},
		"another address, beside a sub":           {address, nil, object{"sub": "4712", "email": "other@shop.example"}, false},
		"the address as an acct URI":              {address, nil, object{"format": "account", "uri": "acct:ops@shop.example"}, true},
		"another acct URI":                        {address, nil, object{"format": "account", "uri": "acct:other@shop.example"}, false},
		"another phone number":                    {[]string{"+15550100"}, nil, object{"subject_type": "phone", "phone": "+15550101"}, false},

		"the token's prefix":              {nil, known, token("prefix", refresh[:16]), true},
		"another prefix":                  {nil, known, token("prefix", "1//0g-some-other"), false},
		"the token's hash":                {nil, known, hashed(refresh, base64.StdEncoding), true},
		"the token's hash, for a URL":     {nil, known, hashed(refresh, base64.RawURLEncoding), true},
		"another hash":                    {nil, known, hashed("other", base64.StdEncoding), false},
		"the access token":                {nil, known, token("plain", "the-access-token"), true},
		"another token of the account":    {nil, known, object{"identifiers": []any{sub("4711"), token("plain", "a-grant's")}}, false},
		"a token, after a logout":         {nil, &signals.Login{}, token("prefix", refresh[:16]), false},
		"a token named in an unknown way": {nil, known, token("md5", "abc"), true},
		"a token that Behest cannot see":  {address, nil, token("prefix", "1//0g-some-other"), true},
	} {
		stream := streamOf(t, from)
		stream.Issuer = signalstest.Google
		stream.Subjects = c.written
		if c.login != nil {
			stream.Login = func() (signals.Login, error) { return *c.login, nil }
		}
		want := ""
		if c.counts {
			want = "credential_reset"
		}
		if got := outcome(stream.Read(t.Context(), from.AsGoogle("oauth/event-type/token-revoked", c.subject, noon), noon)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAnEventWaitsForALoginThatCannotBeRead(t *testing.T) {
	from := signalstest.New()
	stream := streamOf(t, from)
	stream.Issuer = signalstest.Google
	stream.Login = func() (signals.Login, error) { return signals.Login{}, errors.New("the database is down") }
	if got := outcome(stream.Read(t.Context(), from.AsGoogle("oauth/event-type/tokens-revoked", object{"sub": "4711"}, noon), noon)); got != "later" {
		t.Errorf("got %q", got)
	}
}
