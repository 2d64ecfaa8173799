package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestARejectedTokenIsReplacedOnce(t *testing.T) {
	errLogin := errors.New("log in again")
	for _, row := range []struct {
		name, next string
		done       bool
		err        error
		sends      int32
	}{
		{"by a good one", "new", true, nil, 2},
		{"by a bad one", "worse", false, nil, 2},
		{"by none", "", false, errLogin, 1},
	} {
		t.Run(row.name, func(t *testing.T) {
			var sends atomic.Int32
			o := serving(t, intercept("tools/call", func(w http.ResponseWriter, r *http.Request) {
				if sends.Add(1); r.Header.Get("Authorization") != "Bearer new" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				rawHandler("application/json")(w, r)
			}, rawHandler("application/json")))
			o.Bearer = func(_ context.Context, rejected string) (string, error) {
				if rejected == "old" {
					return row.next, row.err
				}
				return "old", nil
			}
			result, err := connect(t, o).do("say", `{"reply":"\"result\":{\"content\":[]}"}`)
			equal(t, "not done", outcome(result, err) == "not done", !row.done)
			equal(t, "answered", err == nil, row.done)
			equal(t, "sends", sends.Load(), row.sends)
			equal(t, "the error is kept", errors.Is(err, errLogin), row.err != nil)
		})
	}
}

func TestHavingNoTokenFailsTheListingAndTheCall(t *testing.T) {
	errLogin := errors.New("log in first")
	o := serving(t, rawHandler("application/json"))
	o.Bearer = func(context.Context, string) (string, error) { return "", errLogin }
	s := connect(t, o)
	_, err := s.Tools(s.ctx)
	equal(t, "the listing keeps the error", errors.Is(err, errLogin), true)
	result, err := s.do("say", `{}`)
	equal(t, "outcome", outcome(result, err), "not done")
	equal(t, "the call keeps the error", errors.Is(err, errLogin), true)
}
