// Package signalstest is a stand-in for a transmitter of shared signals.
package signalstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"behest/internal/kernel/value"
)

// What a transmitter calls itself and its receiver.
const (
	Issuer   = "https://login.example"
	Audience = "https://behest.example"
)

type object = map[string]any

// Transmitter signs with ES256, and without the library that the receiver uses.
type Transmitter struct {
	KeyID string
	key   *ecdsa.PrivateKey
}

// New makes a transmitter with a new key.
func New() *Transmitter {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &Transmitter{rand.Text(), key}
}

var encode = base64.RawURLEncoding.EncodeToString

// Keys is its key set.
func (t *Transmitter) Keys() string {
	point, _ := t.key.PublicKey.Bytes()
	key := object{"kty": "EC", "crv": "P-256", "kid": t.KeyID, "x": encode(point[1:33]), "y": encode(point[33:])}
	return value.Text(object{"keys": []any{object{"kty": "unheard-of"}, key}})
}

// Claims are those of a new token with one event, whose type is such as "caep/event-type/session-revoked".
func Claims(event string, now time.Time) map[string]any {
	events := object{"https://schemas.openid.net/secevent/" + event: object{}}
	return object{"iss": Issuer, "aud": Audience, "iat": now.Unix(), "jti": rand.Text(), "events": events}
}

// Header is the usual one.
func (t *Transmitter) Header() map[string]any {
	return object{"alg": "ES256", "typ": "secevent+jwt", "kid": t.KeyID}
}

// Sign makes a token.
func (t *Transmitter) Sign(header map[string]any, claims string) string {
	text := encode([]byte(value.Text(header))) + "." + encode([]byte(claims))
	sum := sha256.Sum256([]byte(text))
	r, s, _ := ecdsa.Sign(rand.Reader, t.key, sum[:])
	return text + "." + encode(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

// Google is the issuer of Google's tokens.
const Google = "https://accounts.google.com/"

// AsGoogle makes a token as Google's Cross-Account Protection does: a plain JWT with no end,
// for each client of a project, with its subject in the event.
func (t *Transmitter) AsGoogle(event string, subject map[string]any, now time.Time) string {
	header := t.Header()
	header["typ"] = "JWT"
	return t.Sign(header, value.Text(object{"iss": Google, "aud": []string{"another-client", Audience}, "iat": now.Unix(), "jti": rand.Text(),
		"events": object{"https://schemas.openid.net/secevent/" + event: object{"subject": subject}}}))
}
