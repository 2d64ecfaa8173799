package grant_test

import (
	"testing"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
)

func hour(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }

func TestStateFollowsTheClock(t *testing.T) {
	const h = time.Hour
	use := func(l *grant.Link, permit string, at int) {
		l.Touch(hour(at), false)
		l.Usage.Edit(permit).Last = hour(at)
	}
	renew := func(l *grant.Link, permit string, at int) {
		l.Touch(hour(at), true)
		l.Usage.Edit(permit).Renewed = hour(at)
	}
	for name, c := range map[string]struct {
		grant  grant.Grant
		permit grant.Permit
		past   func(*grant.Link)
		until  int
		then   grant.State
	}{
		"the grant expires":                {grant.Grant{Clocks: grant.Clocks{Expires: 3 * h}}, grant.Permit{Clocks: grant.Clocks{Expires: 9 * h}}, nil, 3, grant.Expired},
		"the permit expires":               {grant.Grant{Clocks: grant.Clocks{Expires: 9 * h}}, grant.Permit{Clocks: grant.Clocks{Expires: 3 * h}}, nil, 3, grant.Expired},
		"use does not put off expiry":      {grant.Grant{Clocks: grant.Clocks{Expires: 3 * h}}, grant.Permit{}, func(l *grant.Link) { use(l, "p", 2) }, 3, grant.Expired},
		"renewal does":                     {grant.Grant{Clocks: grant.Clocks{Expires: 3 * h}}, grant.Permit{}, func(l *grant.Link) { renew(l, "p", 4) }, 7, grant.Expired},
		"any use keeps the grant awake":    {grant.Grant{Clocks: grant.Clocks{Idle: 3 * h}}, grant.Permit{}, func(l *grant.Link) { use(l, "other", 2) }, 5, grant.Suspended},
		"its own use keeps a permit awake": {grant.Grant{}, grant.Permit{Clocks: grant.Clocks{Idle: 3 * h}}, func(l *grant.Link) { use(l, "p", 1); use(l, "other", 2) }, 4, grant.Suspended},
		"renewal wakes the permit named":   {grant.Grant{Clocks: grant.Clocks{Idle: 3 * h}}, grant.Permit{}, func(l *grant.Link) { renew(l, "p", 4) }, 7, grant.Suspended},
		"no read keeps a write awake":      {grant.Grant{Clocks: grant.Clocks{Idle: 3 * h}}, grant.Permit{Writes: true}, func(l *grant.Link) { use(l, "other", 2) }, 3, grant.Suspended},
		"renewal does not move a date":     {grant.Grant{}, grant.Permit{Clocks: grant.Clocks{Expires: 3 * h, Dated: true}}, func(l *grant.Link) { renew(l, "p", 2) }, 3, grant.Expired},
		"and no other":                     {grant.Grant{Clocks: grant.Clocks{Idle: 3 * h}}, grant.Permit{}, func(l *grant.Link) { renew(l, "other", 4) }, 3, grant.Suspended},
	} {
		c.permit.Name, c.grant.Permits = "p", []*grant.Permit{&c.permit}
		link := &grant.Link{Grant: &c.grant, Usage: &grant.Usage{}, Since: hour(0)}
		if c.past != nil {
			c.past(link)
		}
		end := hour(c.until)
		if before, after := link.State(&c.permit, end.Add(-1)), link.State(&c.permit, end); before != grant.Active || after != c.then || !link.Dormant().Equal(end) {
			t.Errorf("%s: %s, then %s; dormant at %v", name, before, after, link.Dormant())
		}
	}
}

func TestRefundLeavesTheWindowInWhichItWasCharged(t *testing.T) {
	var usage grant.Usage
	for i, amount := range []int64{1, 20, 300} {
		usage.Charge("EUR", int64(i+1), hour(i+1), value.Int(amount))
	}
	usage.Meters["EUR"].Refund(2, value.Int(20))
	for since, want := range []string{"301", "300", "300", "0"} {
		if got := usage.Meters["EUR"].Since(hour(since)); got.String() != want {
			t.Errorf("since hour %d: %s, want %s", since, got, want)
		}
	}
}

func TestPinFreesOnlyWhatIsNamed(t *testing.T) {
	p := grant.Pin("bank.transfer", map[string]any{"iban": "DE*", "memo": "a"}, []string{"memo"})
	for args, want := range map[string]bool{
		`{"iban": "DE*", "memo": "b"}`: true, `{"iban": "DE*"}`: true,
		`{"iban": "DE1", "memo": "a"}`: false, `{"memo": "a"}`: false, `{"iban": "DE*", "fee": 1}`: false,
	} {
		v, _ := value.Parse([]byte(args))
		if got := p.Args.Check(v.(map[string]any), nil, &constraint.Env{}); (got == constraint.Fits) != want {
			t.Errorf("%s: want %v", args, want)
		}
	}
}
