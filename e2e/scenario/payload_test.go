package scenario

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"behest/internal/connector/model/modeltest"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

// randomText does not repeat, so it cannot be stored in much less than its length.
func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// inDatabase runs a query of one number, or a statement that returns one, while the server is stopped.
func (h *house) inDatabase(query string) (n int) {
	h.Helper()
	h.stop()
	database := h.database
	if database == "" {
		database = h.home.Path(home.Database)
	}
	db := storetest.Editor(h, database)
	if err := db.QueryRow(query).Scan(&n); err != nil {
		h.Fatal(err)
	}
	if err := db.Close(); err != nil {
		h.Fatal(err)
	}
	h.start(server.Options{})
	return n
}

const payloadBytes = `SELECT (SELECT sum(length(payload)) FROM entries WHERE tree <> 'home') +
	(SELECT sum(length(data)) FROM chunks WHERE tree <> 'home')`

func TestAModelActsConversationIsStoredOnce(t *testing.T) {
	const turns, turnBytes = 40, 2700
	h, model, _ := providerHouse(t, "api: anthropic, name: claude-x", "")
	var replies []modeltest.Reply
	for i := range turns {
		name := fmt.Sprint(i, ".txt")
		h.write(name, randomText(turnBytes))
		replies = append(replies, uses("files_read", fmt.Sprintf(`{"path":%q}`, name)))
	}
	model.says(append(replies, text("done"))...)
	run := h.run(`
budget: {USD: 1000, tokens: unlimited}
permits: [{op: files.read}, {op: llm.chat}]
steps: {a: {model: {connector: llm, prompt: Read., context: 300000, turns: 1000}, permits: [{op: files.read}]}}
output: ${{ steps.a.text }}`)
	h.want(h.ended(run.get("run")), "output", "done")
	// To store each request whole would take 20 times the conversation.
	if stored := h.inDatabase(payloadBytes); stored > 6*turns*turnBytes {
		t.Errorf("a conversation of %d bytes takes %d", turns*turnBytes, stored)
	}
}

func TestALargeHeldCallIsSentWholeAfterARestart(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("permits: [{op: bank.echo, ask: true}]")
	args := fmt.Sprintf(`{"text":%q}`, randomText(50_000))
	a.call("bank_echo", args)
	h.restart()
	request := h.show(a.run).at("requests.0")
	if request.get("args") != args {
		t.Errorf("the approver is shown %.100s", request.get("args"))
	}
	h.approve(request.get("id"))
	h.until(a.run, func(d doc) bool { return d.get("recent.0.state") == "done" })
	h.wantJournal("echo " + args)
}

func TestARunWhoseChunksAreGoneSendsNothingAndCanBeRevoked(t *testing.T) {
	h := newHouse(t, "policy: [{ask: 'has(args.held)'}]")
	a := h.open("permits: [{op: bank.echo}]")
	sent := fmt.Sprintf(`{"text":%q}`, randomText(50_000))
	a.call("bank_echo", sent)
	a.call("bank_echo", fmt.Sprintf(`{"held":%q}`, randomText(50_000)))
	request := h.show(a.run).get("requests.0.id")
	// The chunks are put back at the end, when every run is replayed.
	h.inDatabase(`UPDATE chunks SET tree = 'moved ' || tree WHERE tree <> 'home' RETURNING 1`)
	defer h.inDatabase(`UPDATE chunks SET tree = substr(tree, 7) WHERE tree LIKE 'moved %' RETURNING 1`)

	if refusal := h.api("POST /requests/"+request+"/approve", object{}).String(); !strings.Contains(refusal, "was altered") {
		t.Errorf("to approve it gave %.300s", refusal)
	}
	if lines := h.must("GET /runs/"+a.run+"/log?payloads=false", nil).String(); !strings.Contains(lines, "characters)") {
		t.Errorf("the log lacks the calls' arguments in brief: %.300s", lines)
	}
	h.must("POST /runs/"+a.run+"/revoke", object{})
	h.want(h.show(a.run), "state", "revoked")
	h.wantJournal("echo " + sent)
}

func TestAListOfRequestsReadsOnlySoManyArguments(t *testing.T) {
	h := newHouse(t, "")
	a := h.open("permits: [{op: bank.echo, ask: true}]")
	// Each takes a little over half of the room.
	rows := strings.Repeat(`{"a":1},`, 45_000)
	for i := range 3 {
		a.call("bank_echo", fmt.Sprintf(`{"n":%d,"rows":[%s{}]}`, i, rows))
	}
	listed := h.want(h.show(a.run).at("requests"), "0.args.n", "0", "1.args.n", "1", "2.args", "null", "2.args_left_out", "true")
	h.want(h.must("GET /requests", nil), "1.args_left_out", "null", "2.args_left_out", "true")
	h.want(h.must("GET /requests/"+listed.get("2.id"), nil), "args.n", "2")
}
