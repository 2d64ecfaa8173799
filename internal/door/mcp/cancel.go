package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/door/intake"
	"behest/internal/gate"
)

// StillWanted is a key in the _meta of a cancellation. It says that the call is to go on,
// though its answer may reach nobody.
const StillWanted = "behest/still-wanted"

// attend makes a request one that its client can cancel, and hear the progress of, until leave is called.
func (d *Door) attend(ctx context.Context, v *visit, id jsonrpc.ID, request mcp.Request) (leave func()) {
	ctx, stop := context.WithCancel(ctx)
	v.unheard, v.stopListening = context.WithCancel(context.Background())
	unwanted, cancel := context.WithCancel(context.Background())
	v.cancel = cancel
	// A program that is torn down to wait leaves too, and its next launch is given what its calls came to.
	leavingCancels := v.modern && v.act == nil
	v.listener = gate.Listener{Progress: reportTo(ctx, request), Cancelled: unwanted.Done(), LeavingCancels: leavingCancels}
	v.attached = gate.Listen(v.attached, gate.Listener{Progress: v.listener.Progress})
	key := v.key(id)
	d.underWay.Store(key, v)
	return func() {
		d.underWay.CompareAndDelete(key, v)
		stop()
	}
}

// key names a request among all that are under way. Each launch of a program numbers its own.
func (v *visit) key(id jsonrpc.ID) string { return fmt.Sprintf("%s %p %v", v.run, v.act, id.Raw()) }

// noteCancellation looks ahead in a request, since with no session the SDK has no call to tell.
func (d *Door) noteCancellation(v *visit, body []byte) {
	const method = "notifications/cancelled"
	var message struct {
		Method string
		Params mcp.CancelledParams
	}
	if len(body) > intake.SmallBody || !bytes.Contains(body, []byte(method)) {
		return
	}
	if err := json.Unmarshal(body, &message); err != nil || message.Method != method {
		return
	}
	id, _ := jsonrpc.MakeID(message.Params.RequestID)
	found, underWay := d.underWay.Load(v.key(id))
	if !underWay {
		return
	}
	call := found.(*visit)
	call.stopListening()
	if message.Params.Meta[StillWanted] != true {
		call.cancel()
	}
}
