package vault

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/credential"
)

func randomToken(r *rand.Rand) string {
	raw := make([]byte, 6+r.IntN(60))
	for i := range raw {
		raw[i] = byte(r.Uint32())
	}
	// Some providers' tokens all end alike.
	return base64.StdEncoding.EncodeToString(raw) + []string{"", ".one-tenant"}[r.IntN(2)]
}

func TestEveryFormOfALentTokenIsRemoved(t *testing.T) {
	r, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	var l tokenIndex
	var tokens []string
	for range 300 {
		tokens = append(tokens, randomToken(r))
		l.add(tokens[len(tokens)-1], time.Time{}, now)
	}
	for i, token := range tokens[1:] {
		for _, form := range credential.Forms(token) {
			if got, want := l.scrub(form+" <"+tokens[i]+">"), tokenMark+" <"+tokenMark+">"; got != want {
				t.Fatalf("%q gives %q", form, got)
			}
		}
		if other := "a " + randomToken(r) + token[1:]; l.scrub(other) != other && !strings.HasSuffix(other, token) {
			t.Fatalf("%q is no token, and gives %q", other, l.scrub(other))
		}
	}
}

func TestLentTokensThatHaveEndedAreDropped(t *testing.T) {
	r, now := rand.New(rand.NewPCG(3, 4)), time.Now()
	var l tokenIndex
	l.add("a-token-that-never-ends", time.Time{}, now)
	for range 6000 {
		now = now.Add(time.Minute)
		l.add(randomToken(r), now.Add(time.Minute), now)
	}
	if len(l.prints) > 12_000 || l.scrub("a-token-that-never-ends") != tokenMark {
		t.Errorf("%d prints are kept, and the lasting token gives %q", len(l.prints), l.scrub("a-token-that-never-ends"))
	}
}

func BenchmarkScrubLent(b *testing.B) {
	text := strings.Repeat(`{"id": 1041, "supplier": "Nordlicht Papier", "total": "320.00", "note": "due in thirty days"}`, 100)
	for _, count := range []int{1, 100_000} {
		r, l := rand.New(rand.NewPCG(5, 6)), &tokenIndex{}
		for range count {
			l.add(randomToken(r), time.Time{}, time.Now())
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.SetBytes(int64(len(text))); b.Loop(); {
				l.scrub(text)
			}
		})
	}
}
