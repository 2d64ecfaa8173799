package panics_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"behest/internal/panics"
)

func writeToNilMap() {
	var counts map[string]int
	counts["a"]++ //nolint:staticcheck // The panic is the point.
}

func TestAPanicBecomesAnErrorThatSaysWhere(t *testing.T) {
	err := panics.Catch(writeToNilMap)
	if err == nil || !strings.Contains(err.Error(), "panics_test.writeToNilMap:") || !strings.Contains(err.Error(), "nil map") {
		t.Errorf("got %v", err)
	}
	if err := panics.Catch(func() {}); err != nil {
		t.Errorf("with no panic, got %v", err)
	}
}

// Otherwise a panic with a connector's error could pass for proof that a call was not sent.
func TestAPanicDoesNotPassForTheErrorThatItCarried(t *testing.T) {
	err := panics.Catch(func() { panic(io.EOF) })
	if err == nil || errors.Is(err, io.EOF) {
		t.Errorf("got %#v", err)
	}
}

func TestRestartPausesLongerEachTimeAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		calls := 0
		panics.Restart(ctx, func(context.Context) {
			calls++
			panic("again")
		})()
		if calls != 4 {
			t.Errorf("it was called %d times, and not at 0, 100, 300 and 700 ms", calls)
		}
	})
}
