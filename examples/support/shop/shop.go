package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"slices"
	"sync"
)

type object = map[string]any

type cents int64

func (c cents) MarshalJSON() ([]byte, error) {
	return json.Marshal(json.Number(fmt.Sprintf("%d.%02d", c/100, c%100)))
}

type order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Item     string `json:"item"`
	Total    cents  `json:"total"`
	Refunded cents  `json:"refunded"`
}

// request is a line of the journal: what the shop was asked, and the status that it answered.
type request struct {
	Op       string      `json:"op"`
	Customer string      `json:"customer,omitempty"`
	Order    string      `json:"order,omitempty"`
	Amount   json.Number `json:"amount,omitempty"`
	To       string      `json:"to,omitempty"`
	Text     string      `json:"text,omitempty"`
	Status   int         `json:"status"`
}

type answer struct {
	status int
	body   any
}

// shop lets whoever has its key read any customer's orders, refund them, and write to anyone.
type shop struct {
	key    string
	screen io.Writer

	mu      sync.Mutex
	orders  []order
	journal []request
	// answered holds the answer to each idempotency key.
	answered map[string]answer
}

func newShop(key string, screen io.Writer) *shop {
	return &shop{key: key, screen: screen, journal: []request{}, answered: map[string]answer{}, orders: []order{
		{ID: "A-1001", Customer: "customer-1@example.com", Item: "Teapot", Total: 2490},
		{ID: "A-1002", Customer: "customer-1@example.com", Item: "Six cups", Total: 4200},
		{ID: "B-2001", Customer: "customer-2@example.com", Item: "Kettle", Total: 8900},
	}}
}

func (s *shop) routes(mux *http.ServeMux) {
	mux.Handle("GET /orders", s.operation("list_orders", s.list))
	mux.Handle("POST /orders/{order}/refunds", s.operation("refund", s.refund))
	mux.Handle("POST /replies", s.operation("send_reply", func(request) answer { return answer{http.StatusOK, object{"sent": true}} }))
	mux.HandleFunc("GET /journal", func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		answer{http.StatusOK, s.journal}.write(w)
	})
}

func (s *shop) operation(op string, do func(request) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var asked request
		if r.Header.Get("Authorization") != "Bearer "+s.key {
			refusal(http.StatusUnauthorized, "that is not the shop's key").write(w)
			return
		}
		if r.Method == http.MethodPost {
			if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
				refusal(http.StatusBadRequest, "the body is not as openapi.yaml describes it").write(w)
				return
			}
		}
		asked.Op = op
		asked.Customer = r.URL.Query().Get("customer")
		asked.Order = r.PathValue("order")
		s.mu.Lock()
		defer s.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		given, repeated := s.answered[key]
		if !repeated {
			given = do(asked)
			asked.Status = given.status
			s.journal = append(s.journal, asked)
			_ = json.NewEncoder(s.screen).Encode(asked)
		}
		if key != "" {
			s.answered[key] = given
		}
		given.write(w)
	}
}

func (s *shop) list(r request) answer {
	orders := slices.DeleteFunc(slices.Clone(s.orders), func(o order) bool { return o.Customer != r.Customer })
	return answer{http.StatusOK, object{"orders": orders}}
}

func (s *shop) refund(r request) answer {
	i := slices.IndexFunc(s.orders, func(o order) bool { return o.ID == r.Order })
	amount, ok := new(big.Rat).SetString(r.Amount.String())
	if ok {
		amount.Mul(amount, big.NewRat(100, 1)) // in cents
	}
	switch {
	case i < 0:
		return refusal(http.StatusNotFound, "there is no such order")
	case !ok || amount.Sign() <= 0 || !amount.IsInt():
		return refusal(http.StatusBadRequest, "the amount must be positive, and to the cent")
	case amount.Cmp(big.NewRat(int64(s.orders[i].Total-s.orders[i].Refunded), 1)) > 0:
		return refusal(http.StatusConflict, "that is more than is left of the order")
	}
	s.orders[i].Refunded += cents(amount.Num().Int64())
	return answer{http.StatusOK, s.orders[i]}
}

func refusal(status int, why string) answer { return answer{status, object{"error": why}} }

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body)
}
