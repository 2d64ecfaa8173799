package signals

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"time"
)

// Route is where a transmitter pushes. The signature is its only authentication.
const Route = "POST /shared-signals/{connector}"

const mediaType = "application/secevent+jwt"

// Receiver serves [Route].
type Receiver struct {
	// Stream is nil for a connector that takes no signals.
	Stream func(connector string) *Stream
	// Accept returns once the token has had its effect. It has none the second time.
	Accept func(ctx context.Context, connector string, t *Token) error
	Now    func() time.Time
}

func (rc Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("connector")
	stream := rc.Stream(name)
	if stream == nil {
		fail(w, http.StatusNotFound, &Refusal{Code: invalidRequest, Description: "no stream is configured at this address"})
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(30 * time.Second))
	err := rc.take(r, name, stream, http.MaxBytesReader(w, r.Body, MaxSize))
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	refusal, final := errors.AsType[*Refusal](err)
	if !final {
		slog.Warn("a shared signal could not be taken yet", "connector", name, "error", err)
		w.Header().Set("Retry-After", "10")
		http.Error(w, "Send it again later.", http.StatusServiceUnavailable)
		return
	}
	if refusal.Code == invalidIssuer || refusal.Code == invalidAudience {
		// The transmitter signed it and will not send it again, so the operator's settings may be wrong.
		slog.Warn("a signed shared signal was refused", "connector", name, "error", refusal)
	}
	fail(w, http.StatusBadRequest, refusal)
}

func (rc Receiver) take(r *http.Request, name string, stream *Stream, body io.Reader) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != mediaType {
		return refuse(invalidRequest, "Content-Type must be %s", mediaType)
	}
	text, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(invalidRequest, "the token is larger than %d KiB", MaxSize>>10)
	}
	if err != nil {
		return err
	}
	token, err := stream.Read(r.Context(), string(text), rc.Now())
	if err != nil {
		return err
	}
	return rc.Accept(context.WithoutCancel(r.Context()), name, token)
}

func fail(w http.ResponseWriter, status int, refusal *Refusal) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Language", "en")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal)
}
