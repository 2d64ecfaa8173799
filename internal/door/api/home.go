package api

import (
	"os"
	"slices"

	"behest/internal/door/api/wire"
)

func (p *Parts) homeRoutes() {
	route(p, "GET /status", "status", "Say who is asking, and what answers", p.status)
	route(p, "POST /stop", "stop", "Stop the server", p.stop)
	route(p, "POST /unpause", "unpause", "Let a paused server work", p.unpause)
	route(p, "GET /doctor", "doctor", "Try all that the server depends on", p.doctor)
}

func (p *Parts) statusFor(c caller) wire.Status {
	p.Upstreams.Current() // It learns of another node's pause.
	return wire.Status{Version: wire.Version(), PID: os.Getpid(), Paused: p.Gate.Paused(), WhyPaused: p.WhyPaused(), Person: personOf(c.Person)}
}

func (p *Parts) status(c caller, _ *none) (wire.Status, error) { return p.statusFor(c), nil }

func (p *Parts) stop(c caller, _ *none) (wire.Status, error) {
	status := p.statusFor(c)
	p.Stop()
	return status, nil
}

func (p *Parts) unpause(c caller, _ *none) (wire.Status, error) {
	if err := p.Unpause(c, c.Name); err != nil {
		return wire.Status{}, err
	}
	status := p.statusFor(c)
	err := p.RunDue(c, "")
	return status, err
}

func (p *Parts) doctor(c caller, _ *none) (wire.Diagnosis, error) {
	checks := p.Doctor(c)
	failed := slices.ContainsFunc(checks, func(f wire.Finding) bool { return f.State == wire.Failed })
	return wire.Diagnosis{OK: !failed, Checks: checks}, nil
}
