package api

import (
	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/problem"
)

func (p *Parts) agentRoutes() {
	route(p, "GET /runs/{run}/connection", "connect-run", "Give a run's MCP address and token, which marks its agent as unconfined", p.connection)
	route(p, "POST /runs/{run}/attach", "attach-agent", "Record that an agent's process starts in a run", func(c caller, in *struct {
		ByRun
		Body wire.Attachment
	}) (wire.Attached, error) {
		sandbox, err := p.Coordinator.Attach(c, c.Person, in.Run, in.Body.Command, in.Body.Unconfined)
		return wire.Attached{p.People.RunToken(in.Run), sandbox}, err
	})
	route(p, "GET /runs/{run}/supervision", "supervise-agent", "Say whether that process may go on", p.supervision)
	route(p, "POST /runs/{run}/detach", "detach-agent", "Record that it has exited, and end the run unless that waits", func(c caller, in *struct {
		ByRun
		Body wire.Exit
	}) (report.Run, error) {
		said := ""
		if in.Body.Stopped != "" {
			said = "it was stopped: " + in.Body.Stopped
		}
		return p.then(c, in.Run, p.Coordinator.Detach(c, &c.Person, in.Run, in.Body.Code, said))
	})
}

func (p *Parts) supervision(c caller, in *struct {
	ByRun
	Unconfined bool `query:"unconfined" doc:"The agent has no sandbox, and so none of the task's folders."`
}) (wire.Supervision, error) {
	why, err := p.Coordinator.AgentMustStop(c, in.Run, !in.Unconfined)
	return wire.Supervision{Stop: why}, err
}

func (p *Parts) connection(c caller, in *ByRun) (wire.IssuedRun, error) {
	run, err := p.show(c, in.Run)
	if err == nil && (run.Workflow || run.Erased) {
		err = problem.Usage.Errorf("%s is not a run for an agent; `behest open` starts one", in.Run)
	} else if err == nil {
		_, err = p.Coordinator.Attach(c, c.Person, in.Run, nil, true)
		run.Unconfined = run.Unconfined || run.Live()
	}
	return wire.IssuedRun{Run: run, URL: p.Upstreams.Current().Config.ForAgents(c.origin) + wire.MCPPath, Token: p.People.RunToken(in.Run)}, err
}
