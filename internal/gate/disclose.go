package gate

import (
	"context"
	"slices"

	"behest/internal/gate/recheck"
	"behest/internal/kernel/decision"
	"behest/internal/record/tree"
)

// Disclose gives a reply as the holder of a run's token may have it. Once the access that gave a result
// has ended, or if that cannot be checked, only the call's state is left, with [Reply.Withheld] set.
func (g *Gate) Disclose(ctx context.Context, run string, reply Reply) Reply {
	if !reply.quotesOutside() {
		return reply
	}
	result := recheck.Result{Effect: reply.Effect, Sent: reply.sent}
	if reply.Answer != nil {
		result.AnswerEntry = reply.Answer.Entry
	}
	reasons, err := g.access.ResultClosed(ctx, run, result)
	if err != nil {
		reasons = []decision.Reason{denial(decision.CodeUnavailable, "its access cannot be checked now: "+err.Error())}
	}
	if len(reasons) == 0 {
		return reply
	}
	// It never counts as delivered, so the same call made again still joins this one.
	return Reply{
		State:    reply.State,
		Effect:   reply.Effect,
		Request:  reply.Request,
		Repeat:   reply.Repeat,
		Since:    reply.Since,
		Reasons:  reasons,
		Withheld: true,
	}
}

// quotesOutside reports whether a reply may hold what an upstream or a person said. An error can quote that as a result does.
func (r Reply) quotesOutside() bool {
	switch {
	case r.Result != nil || r.Answer != nil:
		return true
	case r.State == tree.EffectInDoubt:
		unrecorded := slices.ContainsFunc(r.Reasons, func(reason decision.Reason) bool { return reason.Code == decision.CodeUnavailable })
		return r.Effect != "" && !unrecorded
	}
	return r.ofAct && r.State == tree.EffectDenied
}

// guardProgress gives a context whose listener hears of an agent's call only while the call's access lasts.
func (f *flight) guardProgress(ctx context.Context) context.Context {
	listener := listenerOf(ctx)
	report := listener.Progress
	if report == nil || f.effect.Step != "" {
		return ctx
	}
	listener.Progress = func(p Progress) {
		reasons, err := f.gate.access.ResultClosed(ctx, f.effect.Run, recheck.Result{Effect: f.effect.ID, Sent: &f.effect})
		if err != nil || len(reasons) > 0 {
			return
		}
		report(p)
	}
	return Listen(ctx, listener)
}
