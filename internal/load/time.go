package load

import (
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
)

// duration reads a length of time that may be zero.
func (r *reader) duration(n *node) *time.Duration {
	if n = r.fill(n); n == nil {
		return nil
	}
	d, err := value.ParseDuration(expr.AsText(n.v))
	if err != nil {
		r.wrong(n, "a duration", "45s, 10m, 2h or 7d")
		return nil
	}
	return &d
}

// period reads a length of time above zero, or gives 0.
func (r *reader) period(n *node) time.Duration {
	d := r.duration(n)
	if d == nil {
		return 0
	}
	if *d == 0 {
		r.wrong(n, "more than zero", "45s, 10m, 2h or 7d")
	}
	return *d
}

// clocks reads how long a task or a permit lasts. A date stands for its first moment in UTC.
func (r *reader) clocks(of *node) grant.Clocks {
	c, n := grant.Clocks{ExpiresWhy: r.text(of.get("expires_why")), Idle: r.period(of.get("idle"))}, of.get("expires")
	filled := r.fill(n)
	if filled == nil {
		return c
	}
	text := expr.AsText(filled.v)
	if _, err := value.ParseDuration(text); err == nil {
		c.Expires = r.period(n)
		return c
	}
	end, err := value.ParseEnd(text, r.now)
	if err != nil {
		r.wrong(filled, "a duration or a date", "7d, 2031-01-31 or 2031-01-31T17:00:00+01:00")
	} else if !end.After(r.now) {
		r.fail(n, "give a later date, or a duration such as 7d", "%s is %s, which has passed", n.name, text)
	}
	c.Expires, c.Dated = end.Sub(r.now), true
	return c
}
