package notify

import (
	"encoding/base64"
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"behest/internal/load/config"
)

// The vector is that of the Standard Webhooks reference libraries.
func TestSignatureIsTheStandards(t *testing.T) {
	key, _ := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	got := sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; got != want {
		t.Fatalf("signed as %s, want %s", got, want)
	}
}

func TestQuote(t *testing.T) {
	for text, want := range map[string]string{
		`{"amount":12.50,"iban":"GB1"}`:     `{"amount":12.50,"iban":"GB1"}`,
		"<!channel> <@U1> @here":            "&lt;!channel&gt; &lt;[at]U1&gt; [at]here",
		"<https://evil.example|Approve>":    "&lt;https[:]//evil[.]example|Approve&gt;",
		"[Approve](ftp://x) mailto:a &lt;b": "[Approve] (ftp[:]//x) mailto[:]a &amp;lt;b",
		"a`\n*Approved*\u202e":              `a\u0060\u000a*Approved*\u202e`,
	} {
		if got := quote(text); got != "`"+want+"`" {
			t.Errorf("%q is quoted as %s, want `%s`", text, got, want)
		}
	}
}

var live = regexp.MustCompile("[<>@`\n\u202e]|://|\\]\\(|\\.\\pL|(?i)\\bmailto:")

func checkQuote(t *testing.T, text string) {
	quoted := quote(text)
	if inside := quoted[1 : len(quoted)-1]; live.MatchString(inside) || !utf8.ValidString(inside) || len(html.UnescapeString(inside)) > maxQuote+len("…") {
		t.Fatalf("%q is quoted as %s", text, quoted)
	}
}

func TestNoQuotedTextIsLive(t *testing.T) {
	pieces := []string{"<", ">", "@", "`", "\n", ":", "/", "//", ".", "com", "é", "]", "(", "[", "&", "mailto", "http", "\u202e", "\xff", " ", "|", "!"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text strings.Builder
		for range random.IntN(300) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkQuote(t, text.String())
	}
}

func FuzzQuote(f *testing.F) {
	f.Add("<https://evil.example|a> @here")
	f.Fuzz(checkQuote)
}

func TestTheLongestMessageIsNotSplit(t *testing.T) {
	long := strings.Repeat("<", 5000)
	text := words(&Event{Type: Reminder, Data: Data{URL: "https://behest.example/console/requests/req_abcdefghijkl_1", Run: "run_abcdefghijkl", State: "open", Issuer: strings.Repeat("a", 64),
		Op: long, Purpose: long, Question: long, Claim: long, Needs: []string{long}, Reasons: []string{long, long, long, long}, Args: map[string]any{"a": long}}})
	if len(text) > 4000 {
		t.Fatalf("it has %d bytes", len(text))
	}
}

func TestAMessageIsTriedForAboutThreeDays(t *testing.T) {
	var total time.Duration
	now := time.Now()
	owed := row{tree: "a", seq: 3, due: 1}
	for tries := 0; owed.due != 0; tries++ {
		b := &batch{receiver: &config.Receiver{}}
		b.fail(owed, row{}, "no", 0, now)
		owed = b.next[0]
		if b.gaveUp != (owed.due == 0) || tries > maxTries {
			t.Fatalf("after %d tries it is %+v", tries, owed)
		}
		if owed.due != 0 {
			total += time.UnixMicro(owed.due).Sub(now)
		}
	}
	if total < 72*time.Hour || total > 75*time.Hour {
		t.Fatalf("it was tried for %s", total)
	}
}
