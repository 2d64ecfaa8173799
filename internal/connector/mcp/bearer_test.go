package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestARejectedTokenIsReplacedForTheNextSend(t *testing.T) {
	errLogin := errors.New("log in again")
	for _, row := range []struct {
		name, next string
		err        error
		second     string
	}{
		{"by a good one", "new", nil, "{}"},
		{"by a bad one", "worse", nil, "failed"},
		{"by none", "old", errLogin, "turned away with 401"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var sends atomic.Int32
			o := serving(t, intercept("tools/call", func(w http.ResponseWriter, r *http.Request) {
				sends.Add(1)
				if r.Header.Get("Authorization") != "Bearer new" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				rawHandler("application/json")(w, r)
			}, rawHandler("application/json")))
			var token atomic.Value
			token.Store("old")
			o.Bearer = func(_ context.Context, rejected string) (string, error) {
				if rejected == "old" {
					token.Store(row.next)
					return row.next, row.err
				}
				return token.Load().(string), nil
			}
			s, args := connect(t, o), say(`"result":{}`, 0)
			result, err := s.do("say", args)
			equal(t, "the first outcome", verdict(result, err), "turned away with 401")
			equal(t, "the error is kept", errors.Is(err, errLogin), row.err != nil)
			equal(t, "sends", sends.Load(), 1)
			equal(t, "the second outcome", verdict(s.do("say", args)), row.second)
			equal(t, "sends", sends.Load(), 2)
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
