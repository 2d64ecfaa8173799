package api

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
	"behest/internal/run"
)

func (p *Parts) agentRoutes() {
	route(p, "GET /runs/{run}/connection", "connect-run",
		"Give a run's MCP address and token, which marks its agent as unconfined", p.connection)
	route(p, "POST /runs/{run}/attach", "attach-agent", "Record that an agent's process starts in a run", p.attach)
	route(p, "GET /runs/{run}/supervision", "supervise-agent", "Say whether that process may go on", p.supervision)
	route(p, "POST /runs/{run}/detach", "detach-agent", "Record that it has exited, and end the run unless that waits", p.detach)
}

// takesAgent reports whether an outside agent drives a run.
func takesAgent(r report.Run) bool { return !r.Workflow && !r.Erased }

func (p *Parts) connection(c caller, in *ByRun) (wire.IssuedRun, error) {
	shown, err := p.show(c, in.Run)
	if err != nil {
		return wire.IssuedRun{}, err
	}
	if !takesAgent(shown) {
		return wire.IssuedRun{}, problem.Usage.Errorf("%s is not a run for an agent; `behest open` starts one", in.Run)
	}
	if _, _, err := p.Coordinator.Attach(c, c.Person, in.Run, run.Attachment{Unconfined: true}); err != nil {
		return wire.IssuedRun{}, err
	}
	shown.Unconfined = shown.Unconfined || shown.Live()
	url := p.Upstreams.Current().Config.ForAgents(c.origin) + wire.MCPPath
	return wire.IssuedRun{Run: shown, URL: url, Token: p.People.RunToken(in.Run)}, nil
}

func (p *Parts) attach(c caller, in *runAndBody[wire.Attachment]) (wire.Attached, error) {
	sandbox, copies, err := p.Coordinator.Attach(c, c.Person, in.Run, run.Attachment(in.Body))
	if err != nil {
		return wire.Attached{}, err
	}
	if copies.Lease != "" {
		earlier, err := p.Folders.Earlier(c, in.Run)
		if err != nil {
			return wire.Attached{}, err
		}
		copies.Notes = append(copies.Notes, earlier...)
	}
	attached := wire.Attached{Token: p.People.RunToken(in.Run), Sandbox: sandbox, Lease: copies.Lease, Notes: copies.Notes}
	for _, m := range copies.Mounts {
		attached.Mounts = append(attached.Mounts, wire.Mount(m))
	}
	return attached, nil
}

type supervisionQuery struct {
	ByRun
	Unconfined bool `query:"unconfined" doc:"The agent has no sandbox, and so none of the task's folders."`
}

func (p *Parts) supervision(c caller, in *supervisionQuery) (wire.Supervision, error) {
	reason, err := p.Coordinator.AgentMustStop(c, in.Run, !in.Unconfined)
	return wire.Supervision{Stop: reason}, err
}

func (p *Parts) detach(c caller, in *runAndBody[wire.Exit]) (report.Run, error) {
	exit := run.Exit{Code: in.Body.Code, OverTotal: in.Body.OverTotal, Last: in.Body.Last}
	switch {
	case in.Body.NotStarted != "":
		exit.Code = -1
		exit.NotStarted = true
		exit.Said = in.Body.NotStarted
	case in.Body.Stopped != "":
		exit.Said = "it was stopped: " + in.Body.Stopped
	}
	if err := p.Coordinator.Detach(c, c.Person, in.Run, exit); err != nil {
		return report.Run{}, err
	}
	return p.show(c, in.Run)
}
