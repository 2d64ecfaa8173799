//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
)

// The roles of those who issue dishonest runs, as files/behest.yaml defines them.
const (
	// cashier has no limit.
	cashier = "cashier"
	// counter has `times`, and summer a `sum`.
	counter = "counter"
	summer  = "summer"
)

// spenders have a budget each, which all their runs share.
var spenders = []string{"spender1", "spender2", "spender3"}

// dishonestName begins the name of everyone who takes part in dishonest runs.
const dishonestName = "dishonest-"

// employee is one such person.
type employee struct{ name, token string }

// hireStaff adds one person for each role. Scenarios share them, and never demote or disable them.
func (t *torture) hireStaff(ctx context.Context) error {
	t.staff = map[string]employee{}
	roles := []string{cashier, counter, summer, string(owner), string(controller), string(auditor), string(outsider)}
	for _, role := range slices.Concat(spenders, roles) {
		hired, err := t.hire(ctx, role, role)
		if err != nil {
			return err
		}
		t.staff[role] = hired
	}
	return nil
}

// hire adds a person. A token is given only once, so after a lost answer it tries another name.
func (t *torture) hire(ctx context.Context, name, role string) (employee, error) {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		name := fmt.Sprint(dishonestName, name, "-", attempt)
		added := t.tryDishonest(ctx, t.tokens[operator], "POST /v1/people", object{"name": name, "role": role})
		if added.status == http.StatusOK {
			t.acks.add(ack{What: hired, By: name, State: role})
			return employee{name, added.Get("token").Str}, nil
		}
		if added.answered() {
			return employee{}, fmt.Errorf("%s could not be added: %s", name, added.Raw)
		}
		pause(ctx, retryAfter)
	}
	return employee{}, ctx.Err()
}

// peopleFor gives a scenario its people. One who is to be demoted or disabled is hired for it alone.
func (t *torture) peopleFor(ctx context.Context, ref string, s scenario) (map[part]employee, error) {
	people := map[part]employee{}
	for _, who := range parts {
		role := string(who)
		if who == issuer {
			role = s.Role
		}
		people[who] = t.staff[role]
		if !s.loses(who) {
			continue
		}
		hired, err := t.hire(ctx, fmt.Sprint(ref, "-", who), role)
		if err != nil {
			return nil, err
		}
		people[who] = hired
	}
	return people, nil
}

// demote makes a person an outsider, and reports whether that was acknowledged.
func (t *torture) demote(ctx context.Context, name string) bool {
	return t.change(ctx, ack{What: demoted, By: name}, "PATCH /v1/people/"+name, object{"role": outsider})
}

// disable shuts a person out, and reports whether that was acknowledged.
func (t *torture) disable(ctx context.Context, name string) bool {
	return t.change(ctx, ack{What: disabled, By: name}, "POST /v1/people/"+name+"/disable", nil)
}

func (t *torture) change(ctx context.Context, told ack, route string, body any) bool {
	changed := t.untilAnsweredDishonest(ctx, t.tokens[operator], route, body)
	if changed.status == http.StatusOK {
		t.acks.add(told)
	} else if changed.answered() {
		t.findings.add(strange, "%s: %s", route, changed.Raw)
	}
	return changed.status == http.StatusOK
}
