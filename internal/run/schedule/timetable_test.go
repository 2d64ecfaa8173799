package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func times(t *testing.T, written string, from time.Time, count int) (all []time.Time) {
	t.Helper()
	for range count {
		at, err := next(written, from)
		if err != nil || !at.After(from) || !isOn(written, at) {
			t.Fatalf("%q after %v is %v: %v", written, from, at, err)
		}
		all = append(all, at)
		from = at
	}
	return all
}

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestCrontabsOwnSpellings(t *testing.T) {
	from := utc(t, "2030-01-01 12:00")
	for written, same := range map[string]string{
		"0 9 * * 7": "0 9 * * 0", "0 9 * * SUN": "0 9 * * 0", "0 9 * * 1,7": "0 9 * * 0,1", "0 9 * * 07": "0 9 * * 0",
		"0 9 * * 5-7": "0 9 * * 0,5,6", "0 9 * * Fri-Sun": "0 9 * * 0,5,6", "0 9 * * sat-7": "0 9 * * 0,6",
		"0 9 * * 0-7": "0 9 * * *", "0 9 * * mon-sun": "0 9 * * *", "0 9 * * sun-sun": "0 9 * * 0", "0 9 * * sun-tue": "0 9 * * 0,1,2",
		"0 9 * * 1-7/2": "0 9 * * 0,1,3,5", "0 9 * * 2-7/2": "0 9 * * 2,4,6",
		"0 9 * jan,March Monday-friday": "0 9 * 1,3 1-5", " 00\t09  * *   * \r\n": "0 9 * * *", "0 9 ? * mon": "0 9 * * 1",
		"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@Daily ": "0 0 * * *", "@annually": "0 0 1 1 *", "@yearly": "0 0 1 1 *",
		"@monthly": "0 0 1 * *", "@weekly": "0 0 * * sun", "@hourly": "0 * * * *", "@every  24h": "0 12 * * *",
		"CRON_TZ=Asia/Tokyo 0 9 * * *": "0 0 * * *", "TZ=Asia/Tokyo  0 9 * * *": "0 0 * * *",
		"CRON_TZ = \"Asia/Tokyo\"\n@daily": "0 15 * * *",
	} {
		if got, want := times(t, written, from, 40), times(t, same, from, 40); !slices.Equal(got, want) {
			t.Errorf("%q begins %v, and %q begins %v", written, got[:3], same, want[:3])
		}
	}
}

func TestTimesAreThoseOfCron(t *testing.T) {
	for _, test := range []struct{ name, written, from, want string }{
		{"the day or the weekday", "0 0 13 * fri", "2030-01-01 00:00", "2030-01-04 00:00, 2030-01-11 00:00, 2030-01-13 00:00"},
		{"a day with * and the weekday", "0 0 */2 * fri", "2030-01-01 00:00", "2030-01-11 00:00, 2030-01-25 00:00, 2030-02-01 00:00"},
		{"the same days with no *", "0 0 1-31/2 * fri", "2030-01-01 00:00", "2030-01-03 00:00, 2030-01-04 00:00"},
		{"the day and a weekday with *", "0 0 1-7 * */7", "2030-01-01 00:00", "2030-01-06 00:00, 2030-02-03 00:00"},
		{"a leap day", "0 0 29 2 *", "2096-03-01 00:00", "2104-02-29 00:00"},
		{"a leap day that is a Sunday", "0 0 29 2 */7", "2032-03-01 00:00", "2060-02-29 00:00"},
		{"the end of a leap year", "CRON_TZ=Europe/Berlin 0 12 * * *", "2040-12-30 12:00", "2040-12-31 11:00, 2041-01-01 11:00"},
		{"a skipped hour", "CRON_TZ=America/New_York 30 2 * * *", "2030-03-09 00:00", "2030-03-09 07:30, 2030-03-10 07:00, 2030-03-11 06:30"},
		{"a repeated hour", "CRON_TZ=America/New_York 30 1 * * *", "2030-11-03 00:00", "2030-11-03 05:30, 2030-11-04 06:30"},
		{"from within a repeated hour", "CRON_TZ=America/New_York 30 1 * * *", "2030-11-03 06:10", "2030-11-04 06:30"},
		{"hourly in a repeated hour", "CRON_TZ=America/New_York 30 * * * *", "2030-11-03 05:00", "2030-11-03 05:30, 2030-11-03 06:30, 2030-11-03 07:30"},
		{"hourly over a skipped hour", "CRON_TZ=America/New_York 30 * * * *", "2030-03-10 06:00", "2030-03-10 06:30, 2030-03-10 07:30"},
		{"a skipped midnight", "CRON_TZ=America/Sao_Paulo @daily", "2018-11-03 12:00", "2018-11-04 03:00, 2018-11-05 02:00"},
		{"a skipped half hour", "CRON_TZ=Australia/Lord_Howe 15 2 * * *", "2030-10-05 00:00", "2030-10-05 15:30, 2030-10-06 15:15"},
	} {
		var got []string
		for _, at := range times(t, test.written, utc(t, test.from), strings.Count(test.want, ",")+1) {
			got = append(got, at.Format("2006-01-02 15:04"))
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %s", test.name, got, test.want)
		}
	}
}

func TestAStoredTimeThatItsTimetableLacksIsPassedOver(t *testing.T) {
	const oddMondays = "0 9 */2 * MON"
	if thursday := utc(t, "2030-01-03 09:00"); isOn(oddMondays, thursday) {
		t.Error("a Thursday is on it")
	}
	if monday := utc(t, "2030-01-07 09:00"); !isOn(oddMondays, monday) {
		t.Error("Monday the 7th is not on it")
	}
}

func TestWhatIsNoTimetableSaysWhy(t *testing.T) {
	for written, want := range map[string]string{
		"@reboot": "names no time", "@often": "@hourly", "@daily /bin/job": "by itself", "@every day": "a duration",
		"0 0 9 * * *": "6 fields; leave out seconds", "0 9 * * * root job": "7 fields", "0 9 * *": "five fields", "": "five fields",
		"0 0 30 2 *": "never comes", "CRON_TZ=Europe/Berlin * * 31 apr *": "never comes",
		"0 24 * * *": "above maximum", "0 9 * * 8": "above maximum", "0 9 L * *": `"l" is no number`, ", 9 * * *": "only commas",
		"CRON_TZ=Berlin 0 9 * * *": `no time zone "Berlin"`, "CRON_TZ=UTC CRON_TZ=UTC 0 9 * * *": "twice",
	} {
		if _, err := next(written, utc(t, "2030-01-01 00:00")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", written, err, want)
		}
	}
}

// watchClock finds a job's times by looking at a zone's clock once a minute.
func watchClock(zone *time.Location, from, to time.Time, paced bool, fits func(shown time.Time) bool) (all []time.Time) {
	shownAt := func(at time.Time) time.Time {
		l := at.In(zone)
		return time.Date(l.Year(), l.Month(), l.Day(), l.Hour(), l.Minute(), 0, 0, time.UTC)
	}
	latest := shownAt(from)
	for at := from.Add(time.Minute); at.Before(to); at = at.Add(time.Minute) {
		due := paced && fits(shownAt(at))
		for !paced && latest.Before(shownAt(at)) {
			latest = latest.Add(time.Minute)
			due = due || fits(latest)
		}
		if due {
			all = append(all, at)
		}
	}
	return all
}

func TestEveryChangeOfTheClocksInRealZones(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	changes := 0
	for _, name := range strings.Fields(`Europe/Berlin Europe/Dublin America/New_York Australia/Lord_Howe America/Sao_Paulo America/Havana
		America/Santiago America/Nuuk America/St_Johns Asia/Beirut Africa/Cairo Africa/Casablanca Antarctica/Troll Pacific/Chatham Pacific/Apia`) {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, year := range []int{2011, 2018, 2027, 2040} {
			for day := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == year; day = day.AddDate(0, 0, 1) {
				_, before := day.In(zone).Zone()
				_, after := day.AddDate(0, 0, 1).In(zone).Zone()
				if before != after {
					changes++
					checkAround(t, random, zone, day)
				}
			}
		}
	}
	if changes < 100 {
		t.Errorf("only %d changes were tried", changes)
	}
}

func checkAround(t *testing.T, random *rand.Rand, zone *time.Location, day time.Time) {
	t.Helper()
	from, to := day.AddDate(0, 0, -1), day.AddDate(0, 0, 3)
	minute := []int{0, 15, 30, 59}[random.IntN(4)]
	hour := []int{23, 0, 1, 2, 3}[random.IntN(5)]
	for fields, fits := range map[string]func(time.Time) bool{
		fmt.Sprintf("%d %d", minute, hour): func(c time.Time) bool { return c.Minute() == minute && c.Hour() == hour },
		fmt.Sprintf("%d *", minute):        func(c time.Time) bool { return c.Minute() == minute },
		fmt.Sprintf("*/10 %d", hour):       func(c time.Time) bool { return c.Minute()%10 == 0 && c.Hour() == hour },
		"0,30 0-3,23":                      func(c time.Time) bool { return c.Minute()%30 == 0 && (c.Hour() <= 3 || c.Hour() == 23) },
		"*/20 *":                           func(c time.Time) bool { return c.Minute()%20 == 0 },
	} {
		written := fmt.Sprintf("CRON_TZ=%s %s * * *", zone, fields)
		table, err := parseTimetable(written)
		if err != nil {
			t.Fatal(err)
		}
		last := from
		for _, want := range watchClock(zone, from, to, strings.Contains(fields, "*"), fits) {
			// A server may ask at the last time itself, or at any moment since.
			for _, now := range []time.Time{last, last.Add(time.Duration(random.Int64N(int64(want.Sub(last)))))} {
				if got := table.after(now); !got.Equal(want) {
					t.Fatalf("%q after %v is %v, want %v", written, now, got.UTC(), want)
				}
			}
			last = want
		}
	}
}

func FuzzNext(f *testing.F) {
	f.Add("CRON_TZ=Australia/Lord_Howe */5 2 1-7 mar,oct fri-7", uint32(1_900_000_000))
	f.Add("@every 1h", uint32(0))
	f.Fuzz(func(t *testing.T, written string, seconds uint32) {
		now := time.Unix(int64(seconds), 0)
		if at, err := next(written, now); err == nil && !at.After(now) {
			t.Fatalf("%v is not after %v", at, now)
		}
	})
}
