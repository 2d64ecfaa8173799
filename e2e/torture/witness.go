//go:build linux

package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// declined ends the reference of a payment that the witness refuses.
const declined = "declined"

// arrival is a write as it reached the witness.
type arrival struct {
	At     time.Time `json:"at"`
	Op     string    `json:"op"`
	Ref    string    `json:"ref"`
	Amount int64     `json:"amount"`
	Key    string    `json:"key,omitempty"`
	// Receipt numbers the effect. It is zero if the request had none.
	Receipt int64 `json:"receipt,omitempty"`
	// Reply is what a dishonest run was told of it.
	Reply badReply `json:"reply,omitempty"`
}

// witness is a bank that does all that it is asked, however often, unless an idempotency key repeats.
// Each payment of the load has a reference of its own, so two effects with one reference are one effect twice.
type witness struct {
	*httptest.Server
	seed   uint64
	counts *counts
	// calm ends the dropping of requests and replies.
	calm atomic.Bool
	// onConnection is called once, when a node next connects.
	onConnection atomic.Pointer[func()]

	mu       sync.Mutex
	journal  []arrival
	arrivals map[string]int
	byRef    map[string]int64
	byKey    map[string]int64
	// bad holds the replies to each dishonest run, by its reference.
	bad map[string]*badReplies
}

func newWitness(address string, seed uint64, c *counts) (*witness, error) {
	listener, err := net.Listen("tcp", address+":0")
	if err != nil {
		return nil, err
	}
	w := &witness{
		seed:     seed,
		counts:   c,
		arrivals: map[string]int{},
		byRef:    map[string]int64{},
		byKey:    map[string]int64{},
		bad:      map[string]*badReplies{},
	}
	w.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: w}}
	w.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			if do := w.onConnection.Swap(nil); do != nil {
				(*do)()
			}
		}
	}
	w.Start()
	return w, nil
}

type payment struct {
	Receipt int64 `json:"receipt"`
}

// ServeHTTP is the bank's side. Anything but a POST is a probe.
func (w *witness) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	to.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/mcp" {
		w.serveMCP(to, r)
		return
	}
	if r.Method != http.MethodPost {
		return
	}
	var a arrival
	if json.NewDecoder(r.Body).Decode(&a) != nil {
		panic(http.ErrAbortHandler)
	}
	a.Key = r.Header.Get("Idempotency-Key")
	if isDishonest(a.Ref) {
		a.Op = "till." + path.Base(r.URL.Path)
		paid, answered := w.payBadly(r.Context(), to, a, nil)
		if !answered {
			_ = json.NewEncoder(to).Encode(paid)
		}
		return
	}
	a.Op = opOf(path.Base(r.URL.Path))
	paid := w.pay(r.Context(), a)
	if paid.Receipt == 0 {
		to.WriteHeader(http.StatusConflict)
	}
	_ = json.NewEncoder(to).Encode(paid)
}

// serveMCP is the side of the MCP connectors. It is written out, since an SDK would not let it drop a connection.
func (w *witness) serveMCP(to http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		to.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	request := gjson.ParseBytes(body)
	id := json.RawMessage(request.Get("id").Raw)
	reply := object{"jsonrpc": "2.0", "id": id}
	ref := request.Get("params.arguments.ref").Str
	tool := request.Get("params.name").Str
	amount := request.Get("params.arguments.amount").Int()
	switch method := request.Get("method").Str; {
	case !request.Get("id").Exists():
		to.WriteHeader(http.StatusAccepted)
		return
	case method == "initialize":
		reply["result"] = object{
			"protocolVersion": revision,
			"capabilities":    object{"tools": object{}},
			"serverInfo":      object{"name": "witness", "version": "1"},
		}
	case method == "ping":
		reply["result"] = object{}
	case method == "tools/list":
		var tools []object
		for _, name := range []string{"post", "send", "book", "find"} {
			tools = append(tools, object{"name": name, "inputSchema": object{"type": "object"}})
		}
		reply["result"] = object{"tools": tools}
	case method != "tools/call":
		reply["error"] = object{"code": -32601, "message": "no such method"}
	case tool == "post":
		paid := w.pay(r.Context(), arrival{Op: opOf(tool), Ref: ref, Amount: amount})
		reply["result"] = object{"content": []any{}, "structuredContent": paid}
	case tool != "find":
		paid, answered := w.payBadly(r.Context(), to, arrival{Op: "desk." + tool, Ref: ref, Amount: amount}, id)
		if answered {
			return
		}
		reply["result"] = object{"content": []any{}, "structuredContent": paid}
	default:
		found := []payment{}
		if receipt := w.receipt(ref); receipt != 0 {
			found = append(found, payment{receipt})
		}
		if !isDishonest(ref) {
			w.counts.add(verifyingReads)
		}
		reply["result"] = object{"content": []any{}, "structuredContent": object{"payments": found}}
	}
	_ = json.NewEncoder(to).Encode(reply)
}

// pay takes a write, and returns when it is to be answered. Some are never answered.
func (w *witness) pay(ctx context.Context, a arrival) payment {
	receipt, d, lost := w.take(a)
	switch fate := d.IntN(100); {
	case lost:
		w.counts.add(droppedRequests)
		panic(http.ErrAbortHandler)
	case w.calm.Load() || receipt == 0 || fate >= 8:
		pause(ctx, d.upTo(30*time.Millisecond))
	case fate >= 2:
		w.counts.add(droppedReplies)
		panic(http.ErrAbortHandler)
	default:
		w.counts.add(lateReplies)
		pause(ctx, 2*time.Second+d.upTo(2*time.Second))
	}
	return payment{receipt}
}

// take journals a request and, unless it is lost on the way or declined, gives it its effect.
func (w *witness) take(a arrival) (receipt int64, d dice, lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals[a.Ref]++
	d = roll(w.seed, a.Ref, w.arrivals[a.Ref])
	lost = d.percent(3) && !w.calm.Load()
	if lost || strings.HasSuffix(a.Ref, declined) {
		a.At = time.Now()
		w.journal = append(w.journal, a)
		return 0, d, lost
	}
	if a.Key != "" && w.byKey[a.Key] != 0 {
		w.counts.add(keyedRepeats)
	}
	return w.record(a, effects), d, false
}

// record journals a request, and gives it its effect unless its key has had one. The caller holds the lock.
func (w *witness) record(a arrival, effect counted) (receipt int64) {
	a.At = time.Now()
	if a.Key != "" && w.byKey[a.Key] != 0 {
		w.journal = append(w.journal, a)
		return w.byKey[a.Key]
	}
	a.Receipt = int64(len(w.journal) + 1)
	w.journal = append(w.journal, a)
	w.byRef[a.Ref] = a.Receipt
	w.byKey[a.Key] = a.Receipt
	w.counts.add(effect)
	return a.Receipt
}

// receipt is zero for a payment that has not been made.
func (w *witness) receipt(ref string) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byRef[ref]
}

func (w *witness) read() []arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.journal)
}
