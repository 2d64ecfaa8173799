package broker

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
)

// The content that a call sends crosses the socket in pieces, so that neither side holds it whole. The broker asks for it
// with kindContent. Before the core answers that, it sends each piece as a kindPiece, and waits until the broker has passed it on.
const pieceSize = 256 << 10

var errCopying = errors.New("a call is given one content at a time")

// sendContent is the core's side.
func (p *process) sendContent(ctx context.Context, call *openCall, head callbackHead) error {
	if !call.copying.CompareAndSwap(false, true) {
		return errCopying
	}
	defer call.copying.Store(false)
	pieces := bufio.NewWriterSize(pieceWriter{ctx: ctx, peer: p.peer, call: head.Call}, pieceSize)
	if err := call.Content(pieces, head.Text); err != nil {
		return err
	}
	return pieces.Flush()
}

type pieceWriter struct {
	ctx  context.Context
	peer *peer
	call uint64
}

func (w pieceWriter) Write(piece []byte) (int, error) {
	if _, err := w.peer.request(w.ctx, kindPiece, callbackHead{Call: w.call}, piece); err != nil {
		return 0, err
	}
	return len(piece), nil
}

// sinks is the broker's side. It holds, by call, the io.Writer that takes the pieces.
type sinks struct{ byCall sync.Map }

// fetch writes the content of one of a call's bytes values to w.
func (s *sinks) fetch(ctx context.Context, core *peer, call uint64, digest string, w io.Writer) error {
	if _, taken := s.byCall.LoadOrStore(call, w); taken {
		return errCopying
	}
	defer s.byCall.Delete(call)
	_, err := core.request(ctx, kindContent, callbackHead{Call: call, Text: digest}, nil)
	return err
}

func (s *sinks) take(piece message) error {
	var head callbackHead
	if err := piece.decode(&head); err != nil {
		return err
	}
	w, found := s.byCall.Load(head.Call)
	if !found {
		return errNotOffered
	}
	_, err := w.(io.Writer).Write(piece.body)
	return err
}
