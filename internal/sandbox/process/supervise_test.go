package process

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestASupervisorStopsItsAgentWhenRefusedOrLeftWithoutAnAnswer(t *testing.T) {
	const (
		good  = 10 * time.Minute
		never = time.Hour
	)
	down := errors.New("the server does not answer")
	// Each server answers well for ten minutes, and then as the test says. Its argument is the time since.
	for name, test := range map[string]struct {
		then  func(context.Context, time.Duration) error
		lasts time.Duration
		why   string
	}{
		"refused": {func(context.Context, time.Duration) error { return &Stop{"ana is disabled"} }, good, "ana is disabled"},
		"down":    {func(context.Context, time.Duration) error { return down }, good + Silence, "for a minute whether it may go on (the server does not answer)"},
		"hung":    {func(ctx context.Context, _ time.Duration) error { <-ctx.Done(); return ctx.Err() }, good + Silence, "for a minute"},
		"down for most of each minute": {func(_ context.Context, since time.Duration) error {
			if since%time.Minute < 55*time.Second {
				return down
			}
			return nil
		}, never, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				parent, cancel := context.WithTimeout(t.Context(), never)
				defer cancel()
				ctx, end := Supervise(parent, nil, func(ctx context.Context) error {
					if since := time.Since(began) - good; since >= 0 {
						return test.then(ctx, since)
					}
					return nil
				})
				defer end(nil)
				<-ctx.Done()
				if lasted := time.Since(began); (lasted - test.lasts).Abs() > askEvery {
					t.Errorf("it lasted %s, want %s", lasted, test.lasts)
				}
				if why := Stopped(ctx); !strings.Contains(why, test.why) || (why == "") != (test.why == "") {
					t.Errorf("it was stopped because %q, want %q", why, test.why)
				}
			})
		})
	}
}
