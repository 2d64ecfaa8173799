package load

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"behest/internal/kernel/expr"
)

// Day is 24 hours.
const Day = 24 * time.Hour

var days = regexp.MustCompile(`^(\d{1,4})([dw])`)

// ParseDuration reads Go's notation, with d for days and w for weeks in front of it.
func ParseDuration(text string) (time.Duration, error) {
	var whole time.Duration
	rest := strings.ReplaceAll(text, " ", "")
	if parts := days.FindStringSubmatch(rest); parts != nil {
		n, _ := strconv.Atoi(parts[1])
		if whole = time.Duration(n) * Day; parts[2] == "w" {
			whole *= 7
		}
		rest = "0s" + rest[len(parts[0]):]
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || d > 36500*Day {
		return 0, fmt.Errorf("%q is not a duration such as 45s, 10m, 2h or 7d", text)
	}
	return whole + d, nil
}

// FormatDuration writes what [ParseDuration] reads.
func FormatDuration(d time.Duration) string {
	if d >= 2*Day && d%Day == 0 {
		return fmt.Sprintf("%dd", d/Day)
	}
	if d >= 2*Day {
		return fmt.Sprintf("%dd%s", d/Day, FormatDuration(d%Day))
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// duration reads a length of time that may be zero.
func (r *reader) duration(n *node) *time.Duration {
	if n = r.fill(n); n == nil {
		return nil
	}
	d, err := ParseDuration(expr.AsText(n.v))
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

// expiry reads a period, a time, or a date, which stands for its first moment in UTC.
func (r *reader) expiry(n *node) time.Duration {
	filled := r.fill(n)
	if filled == nil {
		return 0
	}
	text := expr.AsText(filled.v)
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if end, err := time.Parse(layout, text); err == nil {
			if !end.After(r.now) {
				r.fail(n, "give a later date, or a duration such as 7d", "%s is %s, which has passed", n.name, text)
			}
			return end.Sub(r.now)
		}
	}
	if _, err := ParseDuration(text); err != nil {
		r.wrong(filled, "a duration or a date", "7d, 2031-01-31 or 2031-01-31T17:00:00+01:00")
		return 0
	}
	return r.period(n)
}
