package value

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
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
		whole = time.Duration(n) * Day
		if parts[2] == "w" {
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
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// ParseEnd reads when something ends: after a duration, at a time, or at a date's first moment in UTC.
func ParseEnd(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if end, err := time.Parse(layout, text); err == nil && end.Year() > 1 {
			return end.UTC(), nil
		}
	}
	d, err := ParseDuration(text)
	if err != nil {
		return now, fmt.Errorf("%s is not a duration, a date or a time, such as 7d, 2031-01-31 or 2031-01-31T17:00:00Z", Brief(text))
	}
	return now.Add(d), nil
}
