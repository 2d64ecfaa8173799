package gatetest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/upstream"
)

// Behaviour is what the witness does with one call.
type Behaviour int

// The behaviours.
const (
	// Succeed answers with a result. It is what the witness does when it has been told nothing else.
	Succeed Behaviour = iota
	// Fail answers with an error.
	Fail
	// Lose takes the call, and its answer is lost.
	Lose
	// Throttle takes the call, and answers 429.
	Throttle
	// Unsent fails before the call is sent, so the call is not counted.
	Unsent
	// Hang takes the call, and succeeds at [Witness.Release].
	Hang
	// LogOut hangs too, and then finds that its login has ended. The call is not counted.
	LogOut
	// Panic takes the call, and panics with an error which says that it did not.
	Panic
)

// Witness is a connector that counts the calls which reach it. Its tools are pay, note and look.
type Witness struct {
	// Hanging is ready once a call hangs.
	Hanging chan struct{}
	// Release lets the calls that hang succeed.
	Release func()

	released chan struct{}

	mu      sync.Mutex
	listing *connector.Listing
	script  []Behaviour
	down    bool
	seen    []string
}

func newWitness() *Witness {
	released := make(chan struct{})
	w := &Witness{Hanging: make(chan struct{}, 1), released: released, Release: sync.OnceFunc(func() { close(released) })}
	w.Offer(Tool("pay", "number"), Tool("note", "number"), Tool("look", "number"))
	return w
}

// Tool takes an amount of some JSON type, and a token. Neither is required.
func Tool(name, amountType string) connector.Tool {
	input := `{"type": "object", "properties": {"amount": {"type": "` + amountType + `"}, "token": {"type": "string"}}}`
	return connector.Tool{Name: name, Definition: []byte(`{"name": "` + name + `", "inputSchema": ` + input + `}`)}
}

// Offer replaces the tools.
func (w *Witness) Offer(tools ...connector.Tool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listing = &connector.Listing{Tools: tools}
}

// Will says what is to become of the next calls.
func (w *Witness) Will(script ...Behaviour) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = script
}

// SetDown has the witness take no connection, or take them again.
func (w *Witness) SetDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.down = down
}

// Seen gives the tool of each call that has reached it, in order.
func (w *Witness) Seen() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.seen)
}

var errRefused = &connector.Away{Err: errors.New("connection refused")}

// Tools lists the tools, unless it is down.
func (w *Witness) Tools(context.Context) (*connector.Listing, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		return nil, errRefused
	}
	return w.listing, nil
}

// Probe fails while it is down.
func (w *Witness) Probe(ctx context.Context, _ bool) error {
	_, err := w.Tools(ctx)
	return err
}

// Do does with a call what the script says.
func (w *Witness) Do(_ context.Context, call connector.Call) (operation.Result, error) {
	switch w.take(call.Op()) {
	case Fail:
		return operation.Failure("it went wrong"), nil
	case Lose:
		return operation.Result{}, errors.New("connection reset")
	case Throttle:
		return operation.Result{}, &connector.NotDone{Err: &connector.Away{Err: errors.New("slow down"), Status: 429}}
	case Unsent:
		return operation.Result{}, &connector.NotDone{Err: errors.New("no such host")}
	case Hang:
		w.hang()
	case LogOut:
		w.hang()
		return operation.Result{}, &connector.NotDone{Err: upstream.LoginNeeded("bank")}
	case Panic:
		panic(&connector.NotDone{Err: errors.New("a bug")})
	case Succeed:
	}
	return operation.Result{Structured: map[string]any{"found": true}}, nil
}

func (w *Witness) hang() {
	select {
	case w.Hanging <- struct{}{}:
	default:
	}
	<-w.released
}

func (w *Witness) take(op string) Behaviour {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := Succeed
	if len(w.script) > 0 {
		next = w.script[0]
		w.script = w.script[1:]
	}
	if next != Unsent && next != LogOut {
		w.seen = append(w.seen, op)
	}
	return next
}

// Close does nothing, since it started nothing.
func (w *Witness) Close() error { return nil }
