package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// agency stands in for an airline and a card processor. The card "expired" is declined,
// and the card "unsteady" is charged but loses its first reply.
type agency struct {
	journal *journal

	mu           sync.Mutex
	offers       map[string]offer
	reservations map[string]*reservation
	charges      map[string]order
	// answered holds the answer to each Idempotency-Key.
	answered map[string]answer
}

type offer struct {
	ID      string `json:"id"`
	Depart  string `json:"depart"`
	Back    string `json:"back"`
	Leaves  string `json:"leaves"`
	Lands   string `json:"lands"`
	Price   int    `json:"price"`
	Summary string `json:"summary"`
}

type reservation struct {
	offer
	State string `json:"state"`
}

// order holds the fields of any request.
type order struct {
	Offer, Charge, Card, Reservation string
	Amount                           float64
}

type answer struct {
	status int
	body   any
}

func refusal(status int, why string) answer { return answer{status, object{"error": why}} }

func newAgency(j *journal) *agency {
	return &agency{
		journal:      j,
		offers:       map[string]offer{},
		reservations: map[string]*reservation{},
		charges:      map[string]order{},
		answered:     map[string]answer{},
	}
}

func (a *agency) routes(mux *http.ServeMux) {
	mux.Handle("GET /airline/offers", a.operation(a.search))
	mux.Handle("POST /airline/reservations", a.operation(a.reserve))
	mux.Handle("DELETE /airline/reservations/{id}", a.operation(a.cancel))
	mux.Handle("POST /airline/reservations/{id}/ticket", a.operation(a.confirm))
	mux.Handle("POST /card/charges", a.operation(a.charge))
}

// operation serves each request once, however often its Idempotency-Key comes.
func (a *agency) operation(serve func(*http.Request, order) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var o order
		_ = json.NewDecoder(r.Body).Decode(&o) // Some requests have no body.
		a.mu.Lock()
		defer a.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		if given, repeated := a.answered[key]; repeated {
			a.journal.notef("a repeat of %s, answered from its key", r.URL.Path)
			reply(w, given.status, given.body)
			return
		}
		given := serve(r, o)
		if key != "" {
			a.answered[key] = given
		}
		if o.Card == "unsteady" {
			panic(http.ErrAbortHandler)
		}
		reply(w, given.status, given.body)
	}
}

func (a *agency) search(r *http.Request, _ order) answer {
	to, depart, back := r.FormValue("to"), r.FormValue("depart"), r.FormValue("back")
	found := []offer{}
	for _, flight := range []struct{ hour, price int }{{7, 189}, {13, 240}, {18, 415}} {
		o := offer{
			ID:      fmt.Sprintf("%s-%s-%s-%02d", to, depart, back, flight.hour),
			Depart:  depart,
			Back:    back,
			Price:   flight.price,
			Leaves:  fmt.Sprintf("%sT%02d0000Z", strings.ReplaceAll(depart, "-", ""), flight.hour),
			Lands:   strings.ReplaceAll(back, "-", "") + "T210000Z",
			Summary: fmt.Sprintf("to %s on %s at %02d:00, back on %s", to, depart, flight.hour, back),
		}
		a.offers[o.ID] = o
		found = append(found, o)
	}
	return answer{http.StatusOK, object{"offers": found}}
}

func (a *agency) reserve(_ *http.Request, o order) answer {
	chosen, ok := a.offers[o.Offer]
	if !ok {
		return refusal(http.StatusNotFound, "there is no such offer")
	}
	chosen.ID = fmt.Sprint("R", len(a.reservations)+1)
	a.reservations[chosen.ID] = &reservation{chosen, "held"}
	a.journal.notef("airline held %s: %s", chosen.ID, chosen.Summary)
	return answer{http.StatusCreated, *a.reservations[chosen.ID]}
}

func (a *agency) cancel(r *http.Request, _ order) answer {
	held := a.reservations[r.PathValue("id")]
	if held == nil || held.State == "ticketed" {
		return refusal(http.StatusConflict, "there is no such hold")
	}
	held.State = "cancelled"
	a.journal.notef("airline cancelled %s", held.ID)
	return answer{http.StatusOK, *held}
}

func (a *agency) confirm(r *http.Request, o order) answer {
	held := a.reservations[r.PathValue("id")]
	paid := a.charges[o.Charge]
	if held == nil || held.State != "held" || paid.Reservation != held.ID || paid.Amount != float64(held.Price) {
		return refusal(http.StatusConflict, "there is no such hold, or it has not been paid for")
	}
	held.State = "ticketed"
	a.journal.notef("airline ticketed %s", held.ID)
	return answer{http.StatusCreated, object{"ticket": "T-" + held.ID}}
}

func (a *agency) charge(_ *http.Request, o order) answer {
	if o.Card == "expired" {
		a.journal.notef("card declined %v EUR for %s", o.Amount, o.Reservation)
		return refusal(http.StatusPaymentRequired, "the card has expired")
	}
	id := fmt.Sprint("C", len(a.charges)+1)
	a.charges[id] = o
	a.journal.notef("card charged %v EUR for %s", o.Amount, o.Reservation)
	return answer{http.StatusCreated, object{"id": id}}
}
