package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"behest/internal/connector"
)

// tokenGrace is how long after a call has failed its token is still given, so that the upstream can be told to cancel it.
const tokenGrace = 10 * time.Second

var errNotOffered = errors.New("the call has ended, or offers no such thing")

// openCall is a call that a broker has been handed. A broker can reach the core only for such calls, and only as each offers.
type openCall struct {
	connector.Call
	ctx  context.Context
	room *allowance
	// copying is set while the broker is being sent a content.
	copying atomic.Bool
}

// open gives a call its number. The caller must close it.
func (p *process) open(ctx context.Context, call connector.Call, room *allowance) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastCall++
	p.calls[p.lastCall] = &openCall{Call: call, ctx: ctx, room: room}
	return p.lastCall
}

func (p *process) close(id uint64, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !failed || !p.broker.options.Settings.OAuth {
		delete(p.calls, id)
		return
	}
	p.calls[id] = &openCall{ctx: context.WithoutCancel(p.calls[id].ctx)}
	time.AfterFunc(tokenGrace, func() { p.close(id, false) })
}

// call gives the call that a broker names. Zero names none, and has no callbacks.
func (p *process) call(id uint64) (*openCall, bool) {
	if id == 0 {
		return &openCall{ctx: context.Background()}, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	call, isOpen := p.calls[id]
	return call, isOpen
}

func (p *process) serve(request context.Context, k kind, m message) (message, error) {
	release, err := p.admit(k, m)
	if err != nil {
		return message{}, err
	}
	defer release()
	var head callbackHead
	if err := m.decode(&head); err != nil {
		return message{}, err
	}
	call, isOpen := p.call(head.Call)
	if !isOpen {
		return message{}, errNotOffered
	}
	ctx, cancel := context.WithCancel(call.ctx)
	defer cancel()
	defer context.AfterFunc(request, cancel)()

	options := p.broker.options
	switch {
	case k == kindToken && options.Settings.OAuth:
		return replyWith(options.Token(ctx, head.Text))
	case k == kindOwn && options.Settings.Web:
		return replyWith(options.Own(head.Address), nil)
	case k == kindFollow && call.Follow != nil:
		return replyWith(call.Follow(ctx, head.Text))
	case k == kindPart && call.Deliver != nil:
		return message{}, p.hand(call, head, m.body)
	case (k == kindRoom || k == kindRoomToRead) && call.room != nil:
		return message{}, call.room.grant(call.Call, k, head)
	case k == kindContent && call.Content != nil:
		return message{}, p.sendContent(ctx, call, head)
	case k == kindAsk && call.Caller != nil:
		form, err := m.object()
		if err != nil {
			return message{}, err
		}
		return replyWith(call.Caller.Ask(ctx, head.Text, form))
	}
	return message{}, errNotOffered
}

func replyWith(head any, err error) (message, error) {
	if err != nil {
		return message{}, err
	}
	return newMessage(head, nil)
}

// hand gives a part to the client. The broker has removed only its own secrets.
func (p *process) hand(call *openCall, head callbackHead, data []byte) error {
	if head.Status != 0 && (head.Status < http.StatusOK || head.Status > 999) {
		return fmt.Errorf("%d is not the status of an answer", head.Status)
	}
	scrub := p.broker.options.Scrub
	for _, values := range head.Header {
		for i, text := range values {
			values[i] = scrub(text)
		}
	}
	part := connector.Part{Status: head.Status, Header: head.Header, Last: head.Last}
	if len(data) > 0 {
		part.Data = []byte(scrub(string(data)))
	}
	return call.Deliver(part)
}

// notice drops what cannot be read, or is about nothing that is open.
func (p *process) notice(k kind, m message) {
	var head callbackHead
	if m.decode(&head) != nil {
		return
	}
	options := p.broker.options
	switch {
	case k == kindProgress:
		if call, isOpen := p.call(head.Call); isOpen && call.Caller != nil {
			call.Caller.Report(head.Progress)
		}
	case k == kindChanged:
		if s := p.broker.session(head.Session); s != nil {
			s.noteChange(head.Change)
		}
	case k == kindLog && options.Settings.Log:
		options.Log(options.Scrub(head.Text))
	}
}
