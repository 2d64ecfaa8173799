package mcp

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

const (
	// linger is how long a stream has to end after its reply, so that its connection can be used again.
	linger       = 20 * time.Millisecond
	maxErrorBody = 16 << 10
	// statusClientClosed is how a proxy says that it stopped waiting.
	statusClientClosed = 499
)

// readReply delivers the messages of a response, up to the reply to request.
// hangUp ends the response.
func (r *remote) readReply(request *jsonrpc.Request, resp *http.Response, hangUp func()) error {
	answers := func(data []byte) bool {
		message := decode(data)
		reply, ok := message.(*jsonrpc.Response)
		if ok = ok && reply.ID == request.ID; ok && request.Method == "initialize" {
			r.join(resp.Header.Get(headerSession), reply.Result)
		}
		if message != nil {
			r.wire.deliverDuring(request.ID, message)
		}
		return ok
	}
	if !isStream(resp) {
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxMessage+1))
		switch {
		case err != nil:
			return noReply(err)
		case len(data) > maxMessage:
			return errTooLarge
		case !answers(data):
			return errMalformed
		}
		return nil
	}
	for e, err := range events(resp.Body) {
		if err != nil {
			return err
		}
		if e.isMessage() && answers(e.data) {
			timer := time.AfterFunc(linger, hangUp)
			_, _ = io.Copy(io.Discard, resp.Body)
			timer.Stop()
			return nil
		}
	}
	return noReply(io.ErrUnexpectedEOF)
}

// join keeps what the handshake settled, which every later request must repeat.
func (r *remote) join(session string, result json.RawMessage) {
	var agreed struct{ ProtocolVersion string }
	if json.Unmarshal(result, &agreed) == nil {
		r.setHeader(headerSession, session)
		r.setHeader(headerRevision, agreed.ProtocolVersion)
	}
}

// sessionless reports whether the upstream agreed to the last revision with sessions, and began none.
func (r *remote) sessionless() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.header.Get(headerRevision) == handshakeRevision && r.header.Get(headerSession) == ""
}

func isStream(resp *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

// statusError is an HTTP response that is not a success.
type statusError struct {
	code int
	// message and rpcCode are those of a JSON-RPC error in the body. Other bodies may quote the URL.
	message string
	rpcCode int64
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the upstream answered HTTP %d %s: %s", e.code, http.StatusText(e.code), e.message)
	return strings.TrimRight(text, ": ")
}

// rejection says what a failed response means for its request and for the session.
func (r *remote) rejection(resp *http.Response) error {
	var body struct{ Error jsonrpc.Error }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxErrorBody)).Decode(&body)
	code := resp.StatusCode
	var err error = &statusError{code, body.Error.Message, body.Error.Code}
	inSession := resp.Request.Header.Get(headerSession) != "" || r.legacy.Load()

	switch absent := connector.AwayBy(resp, err); {
	case absent != nil && absent.Refused():
		err = absent
	case absent != nil:
		return absent
	case code == http.StatusNotFound && inSession:
		r.wire.spent.Store(true)
		err = fmt.Errorf("%w: %w", errExpired, err)
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusBadRequest && inSession:
		// A new session resolves the credentials anew. Some servers answer 400 to a session they forgot.
		r.wire.spent.Store(true)
	case code == http.StatusMovedPermanently, code == http.StatusTemporaryRedirect, code == http.StatusPermanentRedirect:
		err = fmt.Errorf("%w, and redirects are not followed", err)
	case code/100 != 4, code == http.StatusRequestTimeout, code == statusClientClosed:
		// These, like a 302 or 303, can come after the work was done.
		return err
	}
	return &connector.NotDone{Err: err}
}
