package mcp

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/door/intake"
	"behest/internal/gate"
	"behest/internal/problem"
	"behest/internal/record/tree"
	"behest/internal/run/invocation"
)

// Act serves one launch of a program its capability, and of Behest's own tools the
// first two and those named. Whoever reaches the handler is that program, so it takes no token.
func (d *Door) Act(from *invocation.Process, tools []string) http.Handler {
	tools = append([]string{"behest_grant", "behest_wait"}, tools...)
	return intake.Paced(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != wire.MCPPath && !strings.HasPrefix(r.URL.Path, wire.BytesPath) {
			http.Error(w, "a program has only /mcp", http.StatusNotFound)
			return
		}
		// A program with no SDK need set no header, and reads plain JSON.
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		d.serve(d.plain, w, r, &visit{run: from.Run, act: from, tools: tools})
	}))
}

// sees reports whether the caller has one of Behest's own tools. A sandbox cannot delegate:
// no token may enter it, and its bridge gives all that is inside the one grant.
func (v *visit) sees(tool string) bool {
	if v.act != nil {
		return slices.Contains(v.tools, tool)
	}
	return !v.confined || tool != "behest_delegate"
}

// step is a program's step, and is empty for an agent.
func (v *visit) step() string {
	if v.act == nil {
		return ""
	}
	return v.act.Step
}

// owns keeps a program to the calls and requests of its own step.
func (d *Door) owns(v *visit, id string) error {
	if v.act == nil {
		return nil
	}
	return v.act.Read(v.attached, func(step *tree.Step, _ time.Time) error {
		if !slices.ContainsFunc(step.Trail, func(item tree.TrailItem) bool { return isNamed(item, id) }) {
			return problem.NotFound.Errorf("this invocation has no call or request %q", id)
		}
		return nil
	})
}

// isNamed reports whether an id is that of an item's request, of its call, or of the request about that call.
func isNamed(item tree.TrailItem, id string) bool {
	if item.Request != nil && item.Request.ID == id {
		return true
	}
	e := item.Effect
	return e != nil && (e.ID == id || e.Request != nil && e.Request.ID == id)
}

// capability is behest_grant for a program.
func (d *Door) capability(v *visit) (gate.Reply, error) {
	var reply gate.Reply
	err := v.act.Read(v.attached, func(step *tree.Step, now time.Time) error {
		reply = done(map[string]any{"permits": report.Permits(step.Capability, now), "budget": report.Budget(step.Capability, now)})
		return nil
	})
	return reply, err
}

// send makes a call in the caller's name. Only this is what a cancellation stops: never a wait for an earlier call.
func (d *Door) send(v *visit, call gate.Call) gate.Reply {
	ctx := gate.Listen(v.attached, v.listener)
	if v.act != nil {
		return v.act.Call(ctx, call)
	}
	return d.disclose(v, d.Gate.Call(ctx, call))
}

// disclose withholds from a run's token a result whose access has ended. Every reply that the gate gives passes it.
// A program has no token: it is a step of a workflow, and keeps what it has read as any step does.
func (d *Door) disclose(v *visit, reply gate.Reply) gate.Reply {
	if v.act != nil {
		return reply
	}
	return d.Gate.Disclose(v.attached, v.run, reply)
}

// look gives where a call or a request stands, without waiting for a person.
func (d *Door) look(v *visit, id string) (gate.Reply, error) {
	reply, err := d.Gate.Await(v.attached, v.run, id, new(time.Duration))
	if err != nil {
		return gate.Reply{}, err
	}
	return d.disclose(v, reply), nil
}
