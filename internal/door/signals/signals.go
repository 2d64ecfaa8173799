// Package signals receives OpenID Shared Signals: security event tokens (RFC 8417)
// that a provider pushes (RFC 8935). Start at [Receiver] and [Stream.Read].
package signals

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"behest/internal/kernel/value"
)

// Limits on a token.
const (
	MaxSize = 64 << 10
	// MaxAge leaves a transmitter time to try again.
	MaxAge = 7 * 24 * time.Hour
	// skew is how far a transmitter's clock may be ahead.
	skew = 5 * time.Minute
)

// The error codes of RFC 8935.
const (
	invalidRequest  = "invalid_request"
	invalidKey      = "invalid_key"
	invalidIssuer   = "invalid_issuer"
	invalidAudience = "invalid_audience"
)

// algorithms holds none that a public key could be the secret of.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512,
	jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512,
	jose.EdDSA,
}

// Refusal is why a token will never be accepted, in the form of RFC 8935.
type Refusal struct {
	Code        string `json:"err"`
	Description string `json:"description"`
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Description }

func refuse(code, format string, args ...any) error {
	return &Refusal{Code: code, Description: fmt.Sprintf(format, args...)}
}

// types are what a header's typ may be. RFC 8417 does not require one, and Google's streams are older than the framework,
// which does. What tells such a token from an ID token is its claim "events".
var types = []string{"secevent+jwt", "jwt", ""}

// googleIssuer is written both with a final slash and without.
const googleIssuer = "https://accounts.google.com"

// Stream is what one transmitter says of one connector's account.
type Stream struct {
	Issuer, Audience string
	// Subjects, if there are any, are the identifiers of the account. Events about others are ignored.
	Subjects []string
	Keys     *Keys
	// Login gives the connector's OAuth login. It is nil for a connector that takes none.
	Login func() (Login, error)
}

// Login is what a connector's OAuth login knows of the account. It is zero while there is none.
type Login struct {
	// Issuer, Subject and Email are those of its ID token, if it had one.
	Issuer, Subject, Email string
	Tokens                 []string
}

// Token is one whose signature, issuer, audience and age have been checked.
type Token struct {
	Issuer, ID string
	IssuedAt   time.Time
	// Events holds the account events in it, at most one of each kind.
	Events []Event
	// Verifies means that the transmitter is testing the stream.
	Verifies bool
}

// Event is an account event. Type is the last part of the URI that it came under.
type Event struct{ Kind, Type string }

// Read checks a token. Any error but a [*Refusal] may pass.
func (s *Stream) Read(ctx context.Context, text string, now time.Time) (*Token, error) {
	payload, err := s.verify(ctx, text)
	if err != nil {
		return nil, err
	}
	return s.claims(payload, now)
}

func (s *Stream) verify(ctx context.Context, text string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(strings.TrimSpace(text), algorithms)
	if err != nil {
		return nil, refuse(invalidRequest, "the body is not a JWT in compact form, signed with RSA, ECDSA or EdDSA")
	}
	header := signed.Signatures[0].Protected
	kind, _ := header.ExtraHeaders[jose.HeaderType].(string)
	if !slices.Contains(types, strings.TrimPrefix(strings.ToLower(kind), "application/")) {
		return nil, refuse(invalidRequest, "the header's typ must be secevent+jwt or JWT, or be left out")
	}
	return s.Keys.verify(ctx, signed)
}

func (s *Stream) claims(payload []byte, now time.Time) (*Token, error) {
	var c jwt.Claims
	// The strict parser refuses a name given twice, which two readers might take differently.
	parsed, err := value.Parse(payload)
	all := object(parsed)
	if err != nil || all == nil || json.Unmarshal(payload, &c) != nil {
		return nil, refuse(invalidRequest, "the claims are not well formed")
	}
	events := object(all["events"])
	switch {
	case !s.isIssuer(c.Issuer):
		return nil, refuse(invalidIssuer, "iss is not the issuer that is configured")
	case !c.Audience.Contains(s.Audience):
		return nil, refuse(invalidAudience, "aud does not hold the audience that is configured")
	case c.ID == "" || c.IssuedAt == nil || len(events) == 0:
		return nil, refuse(invalidRequest, "jti, iat and events are required")
	case c.IssuedAt.Time().After(now.Add(skew)) || c.IssuedAt.Time().Before(now.Add(-MaxAge)):
		return nil, refuse(invalidRequest, "iat is in the future, or more than 7 days ago")
	case c.Expiry != nil && c.Expiry.Time().Before(now.Add(-skew)):
		return nil, refuse(invalidRequest, "the token has expired")
	}
	ours, err := s.account()
	if err != nil {
		return nil, err
	}
	t := &Token{Issuer: s.Issuer, ID: c.ID, IssuedAt: c.IssuedAt.Time()}
	for _, uri := range slices.Sorted(maps.Keys(events)) {
		event := object(events[uri])
		if event == nil {
			return nil, refuse(invalidRequest, "an event is not an object")
		}
		t.Verifies = t.Verifies || slices.Contains(verifications, uri)
		kind := kinds[uri]
		if kind == "" || slices.ContainsFunc(t.Events, func(e Event) bool { return e.Kind == kind }) {
			continue
		}
		// The framework puts the subject among the claims, and its drafts put it in the event.
		if slices.Contains(aboutClient, uri) || ours.mayBe(all["sub_id"], event["subject"], event["token_subject"]) {
			t.Events = append(t.Events, Event{Kind: kind, Type: path.Base(uri)})
		}
	}
	return t, nil
}

func (s *Stream) isIssuer(iss string) bool {
	if strings.TrimSuffix(s.Issuer, "/") == googleIssuer {
		return strings.TrimSuffix(iss, "/") == googleIssuer
	}
	return iss == s.Issuer
}

func object(v any) map[string]any {
	o, _ := v.(map[string]any)
	return o
}
