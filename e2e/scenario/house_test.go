package scenario

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector/broker"
	"behest/internal/kernel/value"
	"behest/internal/sandbox"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	broker.Init()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// doc is an answer in JSON.
type doc struct{ v any }

func parse(text []byte) doc {
	v, err := value.Parse(text)
	if err != nil {
		return doc{string(text)}
	}
	return doc{v}
}

// at follows a path such as "requests.0.id"; "#" is a list's length, and "*" maps over it.
func (d doc) at(path string) doc {
	key, rest, more := strings.Cut(path, ".")
	list, _ := d.v.([]any)
	object, _ := d.v.(map[string]any)
	next := doc{object[key]}
	if i, err := strconv.Atoi(key); err == nil && i < len(list) {
		next = doc{list[i]}
	} else if key == "#" {
		return doc{len(list)}
	} else if key == "*" {
		all := []any{}
		for _, item := range list {
			all = append(all, doc{item}.at(rest).v)
		}
		return doc{all}
	}
	if more {
		return next.at(rest)
	}
	return next
}

func (d doc) String() string {
	if text, ok := d.v.(string); ok {
		return text
	}
	return value.Text(d.v)
}

func (d doc) get(path string) string { return d.at(path).String() }

// house is a real server in a home of its own, with a bank to reach and a clock to move.
type house struct {
	testing.TB
	home home.Home
	dir  string
	// database is the one to open in place of the home's own, if that is not SQLite.
	database string
	server   *server.Server
	url      string
	token    string
	bank     *bank
	ahead    *atomic.Int64
}

// want checks pairs of a path and its value. A value that begins with ~ need only be contained.
func (h *house) want(d doc, pairs ...string) doc {
	h.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got := d.get(pairs[i])
		if part, loose := strings.CutPrefix(pairs[i+1], "~"); loose && !strings.Contains(got, part) || !loose && got != pairs[i+1] {
			h.Fatalf("%s is %s, want %s, in %.3000s", pairs[i], got, pairs[i+1], d)
		}
	}
	return d
}

const bankConfig = `
hold: 0s
connectors:
  bank:
    mcp: {url: $BANK/mcp}
    domain: finance
    operations:
      suppliers: {effect: read, trusted: ["suppliers[].iban"]}
      echo: {effect: read}
      transfer: {cost: {amount: "${{ args.amount }}", unit: EUR}, outward: true}
`

// newHouse starts with bankConfig and whatever follows it.
func newHouse(t testing.TB, more string) *house {
	h := emptyHouse(t)
	h.configure(more)
	h.start(server.Options{})
	return h
}

func emptyHouse(t testing.TB) *house {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	h := &house{TB: t, home: home.Home(t.TempDir()), dir: dir, bank: newBank(t), ahead: &atomic.Int64{}}
	if storetest.OnPostgres() {
		h.database = storetest.Postgres(t)
	}
	t.Cleanup(h.stop)
	t.Cleanup(h.compareIndex)
	t.Cleanup(h.replayAll)
	return h
}

func (h *house) configure(more string) { h.configureAll(bankConfig + more) }

func (h *house) configureAll(text string) {
	h.Helper()
	if err := h.home.Write(home.Config, strings.ReplaceAll(text, "$BANK", h.bank.url)); err != nil {
		h.Fatal(err)
	}
}

func (h *house) start(options server.Options) {
	h.Helper()
	options.Home, options.Listen, options.Patience = h.home, "127.0.0.1:0", 200*time.Millisecond
	options.Database = h.database
	options.Now = func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	s, err := server.Start(context.Background(), options)
	if err != nil {
		h.Fatal(err)
	}
	token, _ := os.ReadFile(h.home.Path(home.Token))
	h.server, h.url, h.token = s, s.URL, strings.TrimSpace(string(token))
}

func (h *house) stop() {
	if h.server != nil {
		_ = h.server.Close()
		// The next server takes the same port, where a kept connection could be used before it is seen to be closed.
		http.DefaultClient.CloseIdleConnections()
	}
}

func (h *house) restart() { h.stop(); h.start(server.Options{}) }

// pass moves the clock, and has the server look at what is now due.
func (h *house) pass(d time.Duration) {
	h.ahead.Add(int64(d))
	h.must("POST /unpause", nil)
}

func (h *house) write(name, text string) {
	path := filepath.Join(h.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		h.Fatalf("%s cannot be written", path)
	}
}

// as is the house as another person sees it.
func (h *house) as(token string) *house {
	other := *h
	other.token = token
	return &other
}

func (h *house) person(name, role string) *house {
	return h.as(h.must("POST /people", object{"name": name, "role": role}).get("token"))
}

type object = map[string]any

func (h *house) api(request string, body any) doc {
	method, path, _ := strings.Cut(request, " ")
	var text []byte
	if body != nil {
		text = []byte(value.Text(body))
	}
	r, _ := http.NewRequest(method, h.url+"/v1"+path, bytes.NewReader(text))
	r.Header = http.Header{"Authorization": {"Bearer " + h.token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return doc{object{"error": err.Error()}}
	}
	defer response.Body.Close()
	text, _ = io.ReadAll(response.Body)
	return parse(text)
}

func (h *house) must(request string, body any) doc {
	h.Helper()
	d := h.api(request, body)
	if _, failed := d.at("error").v.(string); failed && d.at("state").v == nil {
		h.Fatalf("%s: %s", request, d.get("error"))
	}
	return d
}

func (h *house) order(task string) object {
	return object{"file": filepath.Join(h.dir, "task.yaml"), "text": "purpose: A test\n" + task}
}

// run issues a workflow, and gives it once it has ended or has to wait.
func (h *house) run(task string) doc {
	h.Helper()
	return h.settled(h.must("POST /runs", h.order(task)).get("run"))
}

func (h *house) show(run string) doc { h.Helper(); return h.must("GET /runs/"+run, nil) }

func (h *house) settled(run string) doc {
	h.Helper()
	return h.until(run, func(d doc) bool { return d.get("state") != "running" && d.get("state") != "compensating" })
}

func (h *house) until(run string, holds func(doc) bool) doc {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		if d := h.show(run); holds(d) {
			return d
		} else if time.Now().After(deadline) {
			h.Fatalf("the run never came to what was expected: %s", d)
		}
	}
}

func (h *house) log(run string) doc { return h.must("GET /runs/"+run+"/log?limit=10000", nil) }

func (h *house) approve(id string) doc {
	h.Helper()
	return h.must("POST /requests/"+id+"/approve", nil)
}

func (h *house) answer(id string, v any) {
	h.Helper()
	h.must("POST /requests/"+id+"/answer", object{"value": v})
}

// agent is an outside agent's connection to a run.
type agent struct {
	*house
	run, runToken string
}

func (h *house) open(task string) *agent {
	h.Helper()
	order := h.order(task)
	order["agent"] = true
	d := h.must("POST /runs", order)
	return &agent{h, d.get("run"), d.get("token")}
}

// rpc sends parameters just as they are written, and gives the answer.
func (a *agent) rpc(ctx context.Context, header http.Header, method, params string) doc {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, a.url+"/mcp",
		strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)))
	r.Header = http.Header{"Authorization": {"Bearer " + a.runToken}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, values := range header {
		r.Header[name] = values
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return doc{err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if last := bytes.LastIndex(text, []byte("\ndata: ")); last >= 0 {
		text = text[last+len("\ndata: "):]
	}
	return parse(text)
}

// call gives a tool's result with its status and its text at the top level.
func (a *agent) call(tool, args string) doc {
	return a.callWith(context.Background(), tool, args, "{}")
}

func (a *agent) callWith(ctx context.Context, tool, args, meta string) doc {
	d := a.rpc(ctx, nil, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":%s}`, tool, args, meta))
	flat, ok := d.at("result._meta.behest/status").v.(object)
	if !ok {
		return d
	}
	flat["text"], flat["value"], flat["isError"] = d.at("result.content.0.text").v, d.at("result.structuredContent").v, d.at("result.isError").v
	flat["codes"] = doc{flat}.at("reasons.*.code").v
	return doc{flat}
}

func (a *agent) pay(iban string, amount any) doc {
	return a.call("bank_transfer", fmt.Sprintf(`{"iban":%q,"amount":%v}`, iban, amount))
}

func (a *agent) wait(id string) doc { return a.call("behest_wait", fmt.Sprintf(`{"id":%q}`, id)) }
