package signals

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// MaxKeys bounds a key set, in bytes.
	MaxKeys = 1 << 20
	// keyLife is how long a key that its owner has withdrawn may still be taken.
	keyLife = 10 * time.Minute
	// rest is the least time between two fetches, since anyone can send a token that no key fits.
	rest = 10 * time.Second
)

var fetcher = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Keys are a transmitter's public keys.
type Keys struct {
	url string
	now func() time.Time

	mu             sync.Mutex
	set            []jose.JSONWebKey
	fetched, tried time.Time
	failure        error
}

// KeysAt fetches a key set when it is first needed, and again when it is old or no key in it fits.
func KeysAt(address string, now func() time.Time) (*Keys, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	onLoopback := ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
	secure := u.Scheme == "https" || u.Scheme == "http" && onLoopback
	if !secure {
		return nil, errors.New("keys are fetched only over https, except on loopback")
	}
	return &Keys{url: address, now: now}, nil
}

// KeysIn reads a JSON Web Key Set.
func KeysIn(text string) (*Keys, error) {
	set, err := parseKeys([]byte(text))
	return &Keys{set: set}, err
}

// parseKeys passes over a key that it cannot use, as RFC 7517 asks.
func parseKeys(text []byte) (usable []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(text, &set) != nil {
		return nil, errors.New(`it is not a JSON Web Key Set, such as {"keys": […]}`)
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil || !key.IsPublic() || key.Use == "enc" {
			continue
		}
		if r, ok := key.Key.(*rsa.PublicKey); !ok || r.N.BitLen() >= 2048 {
			usable = append(usable, key)
		}
	}
	if usable == nil {
		return nil, errors.New("it holds no public signing key: EC, Ed25519, or RSA of at least 2048 bits")
	}
	return usable, nil
}

func (k *Keys) verify(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if payload := k.open(signed); payload != nil {
		return payload, nil
	}
	if k.url == "" {
		return nil, errNoKeyFits
	}
	now := k.now()
	if now.Sub(k.tried) >= rest {
		k.tried = now
		k.failure = k.fetch(context.WithoutCancel(ctx))
		if k.failure == nil {
			k.fetched = now
		}
		if payload := k.open(signed); payload != nil {
			return payload, nil
		}
	} else if k.failure == nil && !k.has(signed.Signatures[0].Protected.KeyID) {
		// A refusal is final, and the key may be newer than the last fetch.
		return nil, errors.New("the key is not known, and the key set was only just fetched")
	}
	if k.failure != nil {
		return nil, k.failure
	}
	return nil, errNoKeyFits
}

var errNoKeyFits = refuse(invalidKey, "none of the issuer's keys fits the signature")

func (k *Keys) has(id string) bool {
	return slices.ContainsFunc(k.set, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

// mayHaveSigned is false only if a key and a header name different ids, or different algorithms.
func mayHaveSigned(key jose.JSONWebKey, header jose.Header) bool {
	sameID := header.KeyID == "" || key.KeyID == "" || header.KeyID == key.KeyID
	sameAlgorithm := key.Algorithm == "" || key.Algorithm == header.Algorithm
	return sameID && sameAlgorithm
}

// open gives the payload, or nil if no key that is still believed fits the signature.
func (k *Keys) open(signed *jose.JSONWebSignature) []byte {
	if k.url != "" && k.now().Sub(k.fetched) > keyLife {
		return nil
	}
	header := signed.Signatures[0].Protected
	for _, key := range k.set {
		if !mayHaveSigned(key, header) {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return append([]byte{}, payload...)
		}
	}
	return nil
}

func (k *Keys) fetch(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return err
	}
	response, err := fetcher.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", k.url, response.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, MaxKeys))
	if err != nil {
		return err
	}
	set, err := parseKeys(text)
	if err != nil {
		return fmt.Errorf("%s: %w", k.url, err)
	}
	k.set = set
	return nil
}
