package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/connector"
)

// longWait is the Retry-After from which a 429 is taken for a spent quota, rather than a rate limit.
const longWait = 10 * time.Minute

// spentCodes are OpenAI's for an account that is out of credit or over a limit on spending. Anthropic's end in spentSuffix.
var spentCodes = []string{"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "usage_limit_reached",
	"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"}

const spentSuffix = "spend_limit_reached"

// fault is an answer other than success.
type fault struct {
	status               int
	message, code, param string
	// body is the answer, if it is an error in the form that clients read.
	body string
	// spent means that the account's quota or credit is used up.
	spent bool
	// away is set if the provider is down or busy, or has said when its quota returns.
	away *connector.Away
}

func (f *fault) Error() string {
	text := strings.TrimSuffix(fmt.Sprintf("the provider answered %d: %.1000s", f.status, f.message), ": ")
	if f.spent {
		return "the account's quota is spent: " + text
	}
	return text
}

func readFault(response *http.Response, body []byte, to endpoint) *fault {
	text := strings.TrimSpace(strings.ToValidUTF8(string(body), ""))
	var answer gjson.Result
	if gjson.Valid(text) {
		answer = gjson.Parse(text)
	}
	// Gemini gives its error in a list.
	if answer.IsArray() {
		answer = answer.Get("0")
	}
	detail := answer.Get("error")
	message := cmp.Or(detail.Get("message").Str, detail.Str, answer.Get("message").Str, text)
	f := &fault{
		status:  response.StatusCode,
		message: strings.TrimSpace(to.hide(message)),
		code:    cmp.Or(detail.Get("code").Str, detail.Get("details.error_code").Str),
		param:   detail.Get("param").Str,
	}
	if detail.IsObject() {
		f.body = answer.Raw
	}
	// No short wait mends these, though they come as 429.
	if isSpent(f.code) || isSpent(detail.Get("type").Str) || isDailyQuota(detail) || f.status == http.StatusPaymentRequired {
		f.spent = true
		return f
	}
	f.away = connector.AwayBy(response, f)
	if f.away == nil {
		return f
	}
	if !f.away.Asked {
		f.away.After, f.away.Asked = waitAsked(response.Header, detail)
	}
	f.spent = f.status == http.StatusTooManyRequests && f.away.After >= longWait
	return f
}

func isSpent(code string) bool {
	return slices.Contains(spentCodes, code) || strings.HasSuffix(code, spentSuffix)
}

// isDailyQuota knows Gemini's, which comes with a retryDelay of seconds although it lasts until midnight.
func isDailyQuota(detail gjson.Result) bool {
	for _, id := range detail.Get("details.#.violations.#.quotaId|@flatten").Array() {
		if strings.Contains(id.Str, "PerDay") {
			return true
		}
	}
	return false
}

// waitAsked reads the waits that are not in Retry-After: OpenAI's in milliseconds, and Gemini's in its error.
func waitAsked(header http.Header, detail gjson.Result) (wait time.Duration, asked bool) {
	if milliseconds, err := strconv.ParseUint(header.Get("Retry-After-Ms"), 10, 32); err == nil {
		return time.Duration(milliseconds) * time.Millisecond, true
	}
	wait, err := time.ParseDuration(detail.Get("details.#.retryDelay|0").Str)
	return max(wait, 0), err == nil
}

// refused reports whether the provider did no work.
func (f *fault) refused() bool {
	if f.status == connector.StatusClientClosed || f.status/100 == 2 {
		return false
	}
	return f.status < http.StatusInternalServerError || f.status == http.StatusServiceUnavailable || f.status == connector.StatusOverloaded
}

// forGate is the fault as the gate is to take it: it says whether the provider is away, and whether it did any work.
func (f *fault) forGate() error {
	var err error = f
	if f.away != nil {
		err = f.away
	}
	if f.refused() {
		return &connector.NotDone{Err: err}
	}
	return err
}
