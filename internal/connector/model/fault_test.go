package model

import (
	"errors"
	"strings"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
)

func TestASpentQuotaIsToldFromARateLimit(t *testing.T) {
	const never = time.Duration(-1)
	for _, test := range []struct {
		retryAfter, body string
		spent            bool
		wait             time.Duration
	}{
		{"7", `{"error":{"type":"rate_limit_error","message":"slow down"}}`, false, 7 * time.Second},
		{"280000", `{"error":{"type":"rate_limit_error","message":"weekly"}}`, true, 280000 * time.Second},
		{"", `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, true, never},
		{"", `{"error":{"type":"insufficient_quota","code":null}}`, true, never},
		{"1", `{"error":{"code":"project_spend_limit_exceeded"}}`, true, never},
		{"", `[{"error":{"code":429,"details":[{"violations":[{"quotaId":"RequestsPerMinute"}]},{"retryDelay":"12.5s"}]}}]`, false, 12500 * time.Millisecond},
		{"", `[{"error":{"code":429,"details":[{"violations":[{"quotaId":"RequestsPerDayPerModel"}]},{"retryDelay":"12s"}]}}]`, true, never},
	} {
		c, sends := provider(t, answer(429, test.retryAfter, test.body))
		_, err := ask(t, c, hello)
		wait := never
		if away, waits := errors.AsType[*connector.Away](err); waits {
			wait = away.After
		}
		if !notDone(err) || wait != test.wait || strings.Contains(err.Error(), "quota is spent") != test.spent || sends.Load() != 1 {
			t.Errorf("%s: %v, with a wait of %s", test.body, err, wait)
		}
	}
}

func TestARequestThatAProxyGaveUpMayHaveBeenBilled(t *testing.T) {
	c, _ := provider(t, answer(499, "", ""))
	if _, err := ask(t, c, hello); outcome(err) != "in doubt" {
		t.Errorf("%s: %v", outcome(err), err)
	}
}

func TestARelayedAnswerWithAnotherStatusOfSuccessKeepsItsCharge(t *testing.T) {
	c, sends := provider(t, answer(203, "", `{"choices":[]}`))
	call := connectortest.Read(t, "chat", `{"relay":{"api":"chat/completions"},"max_tokens":9}`)
	call.Deliver = func(connector.Part) error { return nil }
	result, err := c.Do(t.Context(), call)
	if err != nil || !result.IsError || sends.Load() != 1 {
		t.Errorf("got %s, %v, after %d sends", result.Text(), err, sends.Load())
	}
}
