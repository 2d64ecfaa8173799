package mcp

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

func TestAPipeIsReadOnlyForSmallRepliesWhileItsBacklogIsFull(t *testing.T) {
	conn := newConnection(t.Context(), func() {})
	conn.end(errClosed) // A wait ends at once, and with it the reading.
	life, end := context.WithCancel(t.Context())
	defer end()
	delivers := func(size int) bool {
		x := &exchange{id: idOf(1), reply: make(chan *jsonrpc.Response, 1), life: life}
		conn.pending.Store(x.id, x)
		(&child{conn: conn}).readMessages(strings.NewReader(`{"jsonrpc":"2.0","id":1,"result":"` + strings.Repeat("x", size) + "\"}\n"))
		return len(x.reply) == 1
	}
	const large = 2 * connector.SmallAnswer
	conn.backlog.add(life, maxBacklog-1)
	if !delivers(large) {
		t.Fatal("just within the limit, a large reply was not read")
	}
	if delivers(large) || !errors.Is(conn.awaitBacklog(), errClosed) {
		t.Error("past the limit, a large reply was read")
	}
	if !delivers(100) {
		t.Error("a small reply was not read")
	}
	end()
	for shrunk := conn.backlog.whileFull(); shrunk != nil; shrunk = conn.backlog.whileFull() {
		receive(t, shrunk)
	}
	if !delivers(large) {
		t.Error("once the calls had room, a large reply was not read")
	}
}
