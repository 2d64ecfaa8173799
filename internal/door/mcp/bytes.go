package mcp

import (
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// readTool gives an agent the content of a bytes value.
const readTool = "behest_read"

// shownImage matches the types of image that models take. Clients fail a whole conversation on any other.
var shownImage = regexp.MustCompile(`^image/(png|jpeg|gif|webp)$`)

// mayGetBytes reports whether the grant has anything that gives bytes values.
func (s *view) mayGetBytes() bool {
	connectors := s.Upstreams.Current().Config.Connectors
	return len(s.acts) > 0 || slices.ContainsFunc(s.granted.Connectors(), func(name string) bool {
		return name == config.Files || name == config.Web || connectors[name] != nil && connectors[name].HTTP != nil
	})
}

// held finds a value that the caller's run has been given. It answers alike for one of another run and one that does not exist.
func (d *Door) held(v *visit, digest string) (entry.Received, error) {
	var received entry.Received
	err := d.Ledger.ReadLive(v.attached, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		h, held := run.Holding(digest)
		if !held {
			return problem.NotFound.Errorf("this run was given no bytes value with the digest %.64q", digest)
		}
		received = h.Received
		return nil
	})
	return received, err
}

// closed says why a run's token may no longer read a content. A program keeps what it has read, as in [Door.disclose].
func (d *Door) closed(v *visit, b value.Bytes) ([]decision.Reason, error) {
	if v.act != nil {
		return nil, nil
	}
	return d.Access.BytesClosed(v.attached, v.run, []value.Bytes{b})
}

// readBytes is behest_read.
func (d *Door) readBytes(v *visit, args ownArgs) (gate.Reply, error) {
	received, err := d.held(v, args.Digest)
	if err != nil {
		return gate.Reply{}, err
	}
	b := received.Value
	reasons, err := d.closed(v, b)
	if err != nil || len(reasons) > 0 {
		return gate.Reply{State: tree.EffectDenied, Reasons: reasons}, err
	}
	size := base64.StdEncoding.EncodedLen(b.Size)
	if err := makeRoom(v, inflight.Cost(size, size)); err != nil {
		return gate.Reply{}, err
	}
	var text strings.Builder
	text.Grow(size)
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	if err := d.Ledger.CopyBytes(encoder, entry.TreeOf(v.run), received); err != nil {
		return gate.Reply{}, err
	}
	_ = encoder.Close() // A builder takes every write.
	return gate.Reply{State: tree.EffectDone, Result: &operation.Result{Content: []any{blockOf(b, text.String())}}}, nil
}

// makeRoom waits until the request has memory for its answer, and its tree's turn.
func makeRoom(v *visit, cost int) error {
	ticket := inflight.From(v.attached)
	if ticket == nil || cost <= inflight.Small {
		return nil
	}
	ticket.Follow(nil)
	ticket.EndTurn()
	if err := ticket.Reserve(v.attached, inflight.Results, cost); err != nil {
		return err
	}
	return ticket.TakeTurn(v.attached, cost)
}

// blockOf gives content, in base64, as MCP has it.
func blockOf(b value.Bytes, encoded string) map[string]any {
	switch {
	case shownImage.MatchString(b.Type):
		return map[string]any{"type": "image", "mimeType": b.Type, "data": encoded}
	case strings.HasPrefix(b.Type, "audio/"):
		return map[string]any{"type": "audio", "mimeType": b.Type, "data": encoded}
	}
	resource := map[string]any{"uri": "behest://bytes/" + b.Digest, "mimeType": b.Type, "blob": encoded}
	return map[string]any{"type": "resource", "resource": resource}
}

// download answers a GET of [wire.BytesPath] and a digest.
func (d *Door) download(w http.ResponseWriter, r *http.Request, v *visit, digest string) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "bytes can only be read, with GET", http.StatusMethodNotAllowed)
		return
	}
	received, err := d.held(v, digest)
	if err != nil {
		http.Error(w, err.Error(), wire.ErrorOf(err).Status)
		return
	}
	// A download mostly waits for its client, so it takes no turn.
	ticket := inflight.From(v.attached)
	ticket.EndTurn()
	if err := ticket.Reserve(v.attached, inflight.Results, min(received.Value.Size, ledger.CopyMemory)); err != nil {
		return // Its client has left.
	}
	if err := d.mayRead(v, received.Value); err != nil {
		http.Error(w, err.Error(), wire.ErrorOf(err).Status)
		return
	}
	wire.SetDownloadHeaders(w.Header().Set, received.Value)
	guarded := &guardedWriter{to: w, now: d.Ledger.Now, checked: d.Ledger.Now(), check: func() error { return d.mayRead(v, received.Value) }}
	if err := d.Ledger.CopyBytes(guarded, entry.TreeOf(v.run), received); err != nil && v.attached.Err() == nil {
		// The answer is shorter than its Content-Length, which tells the client.
		slog.Warn("a download broke off", "run", v.run, "error", err)
	}
}

func (d *Door) mayRead(v *visit, b value.Bytes) error {
	reasons, err := d.closed(v, b)
	if err == nil && len(reasons) > 0 {
		return problem.Forbidden.Errorf("the content is withheld, because %s", decision.Explain(reasons))
	}
	return err
}

// guardedWriter fails within a second of its reader's losing the right to what it is sent.
type guardedWriter struct {
	to      io.Writer
	now     func() time.Time
	checked time.Time
	check   func() error
}

func (w *guardedWriter) Write(data []byte) (int, error) {
	if now := w.now(); now.Sub(w.checked).Abs() >= time.Second {
		if err := w.check(); err != nil {
			return 0, err
		}
		w.checked = now
	}
	return w.to.Write(data)
}
