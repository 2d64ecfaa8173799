package bridge

import (
	"fmt"
	"net/http"
	"slices"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/tree"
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
	r, why := &refusal{status: http.StatusForbidden, reply: reply}, decision.Explain(reply.Reasons)
	has := func(code decision.Code) bool {
		return slices.ContainsFunc(reply.Reasons, func(r decision.Reason) bool { return r.Code == code })
	}
	switch {
	case has(decision.CodeUnavailable):
		r.status, r.message = http.StatusServiceUnavailable, why
	case reply.State == tree.Waiting:
		r.message = fmt.Sprintf("%s is held for a person as %s: %s. Try again once the grant allows it", op, reply.Request, why)
	case reply.State == tree.Denied:
		r.message = fmt.Sprintf("%s is denied: %s", op, why)
	case reply.State == tree.Invalid:
		r.status, r.message = http.StatusBadRequest, why
	case reply.Result != nil:
		r.status, r.message = http.StatusBadGateway, fmt.Sprintf("%s failed: %s", op, reply.Result.Text())
	default:
		r.status, r.message = http.StatusBadGateway, op+" has no outcome on record"
	}
	if has(decision.CodeOverBudget) {
		r.status = http.StatusPaymentRequired
	}
	return r
}

func (r *refusal) text() string { return "Behest: " + r.message }

// label says in headers what an MCP answer says in its status.
func (r *refusal) label(header http.Header) {
	for name, text := range map[string]string{"Behest-State": r.reply.State, "Behest-Effect": r.reply.Effect, "Behest-Request": r.reply.Request} {
		if text != "" {
			header.Set(name, text)
		}
	}
}
