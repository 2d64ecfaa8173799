package bridge

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/record/tree"
)

// refusal is why a client gets no answer from beyond the bridge.
type refusal struct {
	status  int
	message string
	// reply is the gate's, if it came to that.
	reply gate.Reply
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

// refusalOf words a reply that brought no answer. Only what may pass by itself has a status that clients retry.
func refusalOf(op string, reply gate.Reply) *refusal {
	r := &refusal{status: http.StatusForbidden, reply: reply}
	why := decision.Explain(reply.Reasons)
	has := func(code decision.Code) bool {
		return slices.ContainsFunc(reply.Reasons, func(r decision.Reason) bool { return r.Code == code })
	}
	switch {
	case reply.RetryAfter > 0:
		r.status = http.StatusTooManyRequests
		r.message = why
	case has(decision.CodeUnavailable):
		r.status = http.StatusServiceUnavailable
		r.message = why
	case reply.State == tree.EffectWaiting:
		r.message = fmt.Sprintf("%s is held for a person as %s: %s. Try again once the grant allows it", op, reply.Request, why)
	case reply.State == tree.EffectDenied:
		r.message = fmt.Sprintf("%s is denied: %s", op, why)
	case reply.State == tree.EffectInvalid:
		r.status = http.StatusBadRequest
		r.message = why
	case reply.Result != nil:
		r.status = http.StatusBadGateway
		r.message = fmt.Sprintf("%s failed: %s", op, reply.Result.Text())
	default:
		r.status = http.StatusBadGateway
		r.message = op + " has no outcome on record"
	}
	if has(decision.CodeOverBudget) {
		r.status = http.StatusPaymentRequired
	}
	return r
}

// longestHeeded is the longest Retry-After that the vendors' SDKs wait for. Given a longer one, they try again within seconds.
const longestHeeded = time.Minute

// worthRetrying reports whether a client's own retries may get past the refusal.
func (r *refusal) worthRetrying() bool {
	if r.status == http.StatusTooManyRequests {
		return r.reply.RetryAfter <= longestHeeded
	}
	return r.status >= http.StatusInternalServerError
}

func (r *refusal) text() string { return "Behest: " + r.message }

// label says in headers what an MCP answer says in its status.
func (r *refusal) label(header http.Header) {
	labels := map[string]string{"Behest-State": string(r.reply.State), "Behest-Effect": r.reply.Effect, "Behest-Request": r.reply.Request}
	for name, text := range labels {
		if text != "" {
			header.Set(name, text)
		}
	}
	if wait := r.reply.RetryAfter; wait > 0 {
		header.Set("Retry-After", fmt.Sprintf("%.0f", math.Ceil(wait.Seconds())))
	}
}
