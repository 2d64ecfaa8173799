package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A static binary may run where there is no zoneinfo.

	"github.com/robfig/cron/v3"

	"behest/internal/problem"
)

// next is the first time after now on a timetable, which is in UTC unless it begins with CRON_TZ=ZONE.
func next(written string, now time.Time) (time.Time, error) {
	t, err := parseTimetable(written)
	if err != nil {
		return time.Time{}, problem.Usage.Errorf("%q is not a timetable: %w", written, err)
	}
	at := t.after(now)
	if at.IsZero() {
		return at, problem.Usage.Errorf("%q is not a timetable: that date never comes; "+
			"check the day, which is the third field, against the month", written)
	}
	return at.UTC(), nil
}

// isOn reports whether a time that was worked out earlier is still on a timetable. A zone's rules may have changed since.
func isOn(written string, at time.Time) bool {
	t, err := parseTimetable(written)
	if err != nil {
		return false
	}
	return t.every != nil || t.after(at.Add(-time.Second)).Equal(at)
}

// timetable is an interval, or the times that a crontab's five fields name on the clocks of a zone.
type timetable struct {
	every cron.Schedule
	// fields is in UTC, where it stands for what the zone's clocks show.
	fields *cron.SpecSchedule
	zone   *time.Location
	// paced means that the minute or the hour begins with *, so the job goes by whatever the clocks show.
	// Any other job runs once for each of its times, whether the clocks skip that or show it twice.
	paced bool
}

const fiveFields = `write five fields of cron (minute, hour, day, month, weekday), such as "0 9 * * MON-FRI"`

var nicknames = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

var zoneSetting = regexp.MustCompile(`^\s*(?:CRON_)?TZ(?:=|\s+=\s*)["']?([^\s"']*)["']?`)

func parseTimetable(written string) (*timetable, error) {
	t := &timetable{zone: time.UTC}
	if match := zoneSetting.FindStringSubmatch(written); match != nil {
		zone, err := time.LoadLocation(match[1])
		if err != nil {
			return nil, fmt.Errorf("there is no time zone %q; name one such as Europe/Berlin", match[1])
		}
		t.zone = zone
		written = written[len(match[0]):]
	}
	if zoneSetting.MatchString(written) {
		return nil, errors.New("it names a time zone twice; keep one")
	}
	words := strings.Fields(strings.ToLower(written))
	if len(words) == 1 && nicknames[words[0]] != "" {
		words = strings.Fields(nicknames[words[0]])
	}
	switch {
	case len(words) == 2 && words[0] == "@every":
		interval, err := time.ParseDuration(words[1])
		if err != nil {
			return nil, errors.New("@every takes a duration such as 90m or 48h")
		}
		t.every = cron.Every(interval)
		return t, nil
	case len(words) > 0 && words[0] == "@reboot":
		return nil, errors.New("@reboot names no time; have what starts the server run `behest run` too")
	case len(words) > 0 && strings.HasPrefix(words[0], "@"):
		return nil, errors.New("write one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually by itself, or five fields")
	case len(words) > 5:
		return nil, fmt.Errorf("it has %d fields; leave out seconds, a year, a user and a command, and %s", len(words), fiveFields)
	case len(words) < 5:
		return nil, errors.New(fiveFields)
	}
	fields, err := parseFields(words)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, fiveFields)
	}
	t.fields = fields
	t.paced = isStar(words[0]) || isStar(words[1])
	return t, nil
}

// isStar looks only at the first character, as cron does, so */2 is one.
func isStar(field string) bool { return field[0] == '*' || field[0] == '?' }

var longName = regexp.MustCompile(`\b(sunday|monday|tuesday|wednesday|thursday|friday|saturday|` +
	`january|february|march|april|june|july|august|september|october|november|december)\b`)

func parseFields(words []string) (*cron.SpecSchedule, error) {
	shorten := func(field string) string {
		return longName.ReplaceAllStringFunc(field, func(name string) string { return name[:3] })
	}
	weekdays := strings.Split(shorten(words[4]), ",")
	for i, item := range weekdays {
		weekdays[i] = sundayAsZero(item)
	}
	standard := []string{"CRON_TZ=UTC", words[0], words[1], words[2], shorten(words[3]), strings.Join(weekdays, ",")}
	parsed, err := cron.ParseStandard(strings.Join(standard, " "))
	if err != nil {
		if word, isWord := strings.CutPrefix(err.Error(), "failed to parse int from "); isWord {
			word, _, _ = strings.Cut(word, ":")
			return nil, fmt.Errorf("%q is no number or name that its field takes (L, W and # are not cron's own)", word)
		}
		return nil, err
	}
	fields := parsed.(*cron.SpecSchedule)
	if fields.Minute == 0 || fields.Hour == 0 || fields.Dom == 0 || fields.Month == 0 || fields.Dow == 0 {
		return nil, errors.New("a field holds only commas")
	}
	// With this bit in either field, a date must fit both the day and the weekday. Without it, one will do.
	const both = 1 << 63
	fields.Dom &^= both
	fields.Dow &^= both
	if isStar(words[2]) || isStar(words[4]) {
		fields.Dom |= both
	}
	return fields, nil
}

var (
	weekdayNumbers = strings.NewReplacer("sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")
	toSunday       = regexp.MustCompile(`^(?:0?([0-7])-0?7|0?([1-6])-0?0|0?(7))(?:/0*([1-9]\d?))?$`)
)

// sundayAsZero spells out a weekday or a range that ends on Sunday, which the library knows only as the first day.
func sundayAsZero(item string) string {
	match := toSunday.FindStringSubmatch(weekdayNumbers.Replace(item))
	if match == nil {
		return item
	}
	first, _ := strconv.Atoi(match[1] + match[2] + match[3])
	step, _ := strconv.Atoi(match[4])
	var days []string
	for day := first; day <= 7; day += max(step, 1) {
		days = append(days, strconv.Itoa(day%7))
	}
	return strings.Join(days, ",")
}

// after gives the first time after now, or zero if there is none.
func (t *timetable) after(now time.Time) time.Time {
	if t.every != nil {
		return t.every.Next(now)
	}
	span := spanAt(now, t.zone)
	shown := span.clock(now)
	if !t.paced && !span.start.IsZero() {
		// If the clocks have gone back, the times that they showed before that have already run.
		last := span.start.Add(-time.Second)
		if before := spanAt(last, t.zone).clock(last); before.After(shown) {
			shown = before
		}
	}
	for due := t.nextShown(shown); !due.IsZero(); {
		at := due.Add(-span.offset)
		if at.Before(span.start) {
			return span.start // The clocks skipped it.
		}
		if span.end.IsZero() || at.Before(span.end) {
			return at
		}
		span = spanAt(span.end, t.zone)
		if t.paced {
			due = t.nextShown(span.clock(span.start).Add(-time.Second))
		}
	}
	return time.Time{}
}

// nextShown gives the first reading of a clock after shown that fits the fields, or zero.
func (t *timetable) nextShown(shown time.Time) time.Time {
	// The library looks five years ahead, and 29 February can take forty to fall on one weekday again.
	for years := 0; years <= 40; years += 4 {
		if due := t.fields.Next(shown.AddDate(years, 0, 0)); !due.IsZero() {
			return due
		}
	}
	return time.Time{}
}

// span is a period in which a zone's clocks do not change. A zero start or end is none.
type span struct {
	start, end time.Time
	offset     time.Duration
}

func spanAt(at time.Time, zone *time.Location) span {
	local := at.In(zone)
	_, seconds := local.Zone()
	start, end := local.ZoneBounds()
	if !end.IsZero() && !end.After(at) {
		// Where a rule stands for a zone's later changes, Go ends each year's last span after 365 days, in a leap year too.
		start, end = end, end.Add(24*time.Hour)
	}
	return span{start: start, end: end, offset: time.Duration(seconds) * time.Second}
}

// clock gives what the clocks show at a moment of the span, as a time in UTC.
func (s span) clock(at time.Time) time.Time { return at.UTC().Add(s.offset) }
