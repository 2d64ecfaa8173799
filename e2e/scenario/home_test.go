package scenario

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/load/syntax"
	"behest/internal/server"
	"behest/internal/server/home"
)

const frozen = `policy: [{name: frozen, deny: 'op == "bank.transfer"'}]`

func TestABadOrDeletedFileChangesNothing(t *testing.T) {
	a := newHouse(t, frozen).open(payTask)
	for text, cause := range map[string]string{
		"polcy: []": `did you mean "policy"`,
		`policy: [{ask: 'op == "bank.transfer" && args.amonut > 5'}]`: `behest.yaml:11: args has no field "amonut"`,
		`policy: [{deny: 'op == "bank.transfr"'}]`:                    `did you mean "bank.transfer"`,
	} {
		a.configure(text)
		a.want(a.pay("GB1", 1), "codes", `["deny_rule"]`)
		a.want(a.api("POST /check", a.order(payTask)), "status", "422", "error", "~"+cause)
		a.want(a.must("GET /doctor", nil), "ok", "false")
	}
	a.restart()
	a.want(a.pay("GB1", 1), "codes", `["deny_rule"]`)
	if err := os.Remove(a.home.Path(home.Config)); err != nil {
		t.Fatal(err)
	}
	a.restart()
	a.want(a.pay("GB1", 1), "codes", `["deny_rule"]`)
	a.configure("")
	a.want(a.pay("GB1", 1), "state", "done")
}

func TestAHomeWhoseOnlyFileIsBadDoesNotStart(t *testing.T) {
	h := emptyHouse(t)
	h.configure("polcy: []")
	_, err := server.Start(t.Context(), server.Options{Home: h.home, Database: h.database, Listen: "127.0.0.1:0"})
	if problems, ok := errors.AsType[syntax.Problems](err); !ok || problems[0].Line != 11 || h.home.Taken() {
		t.Fatalf("got %v", err)
	}
}

func TestOneServerHasAHome(t *testing.T) {
	h := newHouse(t, "")
	if _, err := server.Start(t.Context(), server.Options{Home: h.home, Listen: "127.0.0.1:0"}); !errors.Is(err, home.ErrTaken) {
		t.Fatalf("a second server gives %v", err)
	}
}

func TestAPausedServerCanBeLookedAtAndDoesNothing(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(payTask)
	held := a.pay("XX1", 1).get("request")
	h.stop()
	h.start(server.Options{Paused: true})
	run := h.must("POST /runs", h.order("permits: [{op: bank.book}]\nsteps: {s: {call: {op: bank.book}}}")).get("run")
	h.want(a.pay("GB1", 1), "state", "denied", "text", "~paused")
	h.want(h.api("POST /requests/"+held+"/approve", nil), "status", "503")
	h.want(h.must("GET /requests", nil), "0.id", held)
	h.wantJournal()
	h.must("POST /unpause", nil)
	h.want(h.settled(run), "state", "done")
}

func TestASecretGoesToItsUpstreamAndNowhereElse(t *testing.T) {
	const secret, lookalike = "s3cret-of-the-bank", "sk-live-0123456789abcdef0123"
	h := emptyHouse(t)
	h.bank.mcp.AddTool(&mcp.Tool{Name: "whoami", InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		said := r.Extra.Header.Get("Authorization") + " " + lookalike + " " + string(r.Params.Arguments)
		h.bank.record(context.Background(), "whoami", said)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil
	})
	h.configureAll(`connectors: {bank: {mcp: {url: $BANK/mcp, headers: {Authorization: "Bearer credential://bank"}}}}`)
	h.restart()
	h.want(h.api("POST /check", h.order("permits: [{op: bank.whoami}]")), "error", "~behest credential set bank")
	h.must("PUT /credentials/bank", object{"secret": secret})
	a := h.open("permits: [{op: bank.whoami}]")
	h.want(a.call("bank_whoami", `{"x":"credential://bank"}`), "text", "Bearer [secret bank] "+lookalike+` {"x":"credential://bank"}`)
	h.wantJournal("whoami Bearer " + secret + " " + lookalike + ` {"x":"credential://bank"}`)
	if export := h.api("GET /export", nil).String(); strings.Contains(export, secret) || !strings.Contains(export, lookalike) {
		t.Errorf("the export is %s", export)
	}
	files, _ := filepath.Glob(h.home.Path("*"))
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the secret", file)
		}
	}
}

func TestFilesNeverReachesTheHome(t *testing.T) {
	a := newHouse(t, "").open(`permits: [{op: "files.*"}]`)
	path, _ := filepath.EvalSymlinks(a.home.Path(home.Token))
	a.want(a.call("files_read", `{"path":"`+path+`"}`), "state", "failed")
	a.write("note.txt", "hello")
	a.want(a.call("files_read", `{"path":"note.txt"}`), "text", "hello")
}

func TestARunFollowsItsIssuersPresentRole(t *testing.T) {
	owner := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}]}, intern: {permits: [{op: bank.suppliers}]}}`)
	a := owner.person("someone", "clerk").open(payTask)
	a.want(a.pay("GB1", 1), "state", "done")
	owner.must("PATCH /people/someone", object{"role": "intern"})
	a.want(a.pay("GB1", 2), "state", "denied", "codes", `["outside_role"]`)
}

func TestTheSameKeyGivesTheSameRun(t *testing.T) {
	h := newHouse(t, "")
	order := h.order("permits: [{op: bank.book}]\nsteps: {s: {call: {op: bank.book}}}")
	order["key"] = "ticket-7"
	run := h.must("POST /runs", order).get("run")
	h.settled(run)
	h.restart()
	h.want(h.must("POST /runs", order), "run", run, "state", "done")
	h.wantJournal("book {}")
}

func TestRetainErasesARunAndLeavesTheChainWhole(t *testing.T) {
	h := newHouse(t, "")
	run := h.run("retain: 1d\nsteps: {s: {compute: private}}\noutput: ${{ steps.s }}").get("run")
	h.pass(25 * time.Hour)
	h.want(h.show(run), "erased", "true", "state", "done", "output", "null")
	h.want(h.log(run), "0.erased", "true", "0.payload", "null")
	h.want(h.must("POST /verify", nil), "ok", "true")
}
