package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
)

const (
	// linger is how long a stream has to end after its reply, so that its connection can be used again.
	linger       = 20 * time.Millisecond
	maxErrorBody = 16 << 10
)

// readReply delivers the messages of a response, up to the reply to request.
// hangUp ends the response.
func (r *remote) readReply(request *jsonrpc.Request, resp *http.Response, hangUp func()) error {
	answers := func(messages []jsonrpc.Message) (answered bool) {
		for _, message := range messages {
			reply, isReply := message.(*jsonrpc.Response)
			if isReply && !reply.ID.IsValid() {
				// An error with no id is about the request whose response it came in.
				reply.ID = request.ID
			}
			if isReply && reply.ID == request.ID {
				answered = true
				if request.Method == "initialize" {
					r.join(resp.Header.Get(headerSession), reply.Result)
				}
			}
			r.wire.deliverDuring(request.ID, message)
		}
		return answered
	}
	body := bufio.NewReader(resp.Body)
	if !holdsEvents(body) {
		messages, err := readMessages(body)
		if err == nil && !answers(messages) {
			return errMalformed
		}
		return err
	}
	for e, err := range events(body) {
		if err != nil {
			return err
		}
		if answers(e.messages()) {
			timer := time.AfterFunc(linger, hangUp)
			_, _ = io.Copy(io.Discard, body)
			timer.Stop()
			return nil
		}
	}
	return noReply(io.ErrUnexpectedEOF)
}

// holdsEvents tells a stream of events from JSON by its first letter, since servers and proxies give wrong types.
func holdsEvents(body *bufio.Reader) bool {
	for {
		first, _, err := body.ReadRune()
		if err != nil {
			return false
		}
		if first != '\uFEFF' && !unicode.IsSpace(first) {
			_ = body.UnreadRune()
			return strings.ContainsRune(":deir", first) // A comment, data, event, id or retry.
		}
	}
}

// readMessages reads a body that is one message, or a batch of them.
func readMessages(body io.Reader) ([]jsonrpc.Message, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxMessage+1))
	if err != nil {
		return nil, noReply(err)
	}
	if len(data) <= maxMessage {
		return decode(data), nil
	}
	outline := newOutline()
	if _, err := io.Copy(outline, io.MultiReader(bytes.NewReader(data), io.LimitReader(body, maxSkimmed))); err != nil {
		return nil, noReply(err)
	}
	messages := decodeOutline(outline.Bytes())
	if messages == nil {
		return nil, errTooLarge
	}
	return messages, nil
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
	// location is where a redirect leads.
	location string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the upstream answered HTTP %d %s: %s", e.code, http.StatusText(e.code), e.message)
	return strings.TrimRight(text, ": ")
}

// refusal is a response by which the upstream, or what stands before it, says that a request failed.
type refusal struct{ error }

func (e *refusal) Unwrap() error { return e.error }

// expiredError is a response that refuses a request for its token or its session, of which a new one is to be had.
type expiredError struct {
	error
	status int
}

func (e *expiredError) Unwrap() error { return e.error }

func isExpiry(err error) bool {
	_, expired := errors.AsType[*expiredError](err)
	return expired
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused || isExpiry(err)
}

// rejection says what a failed response means for its request and for the session.
func (r *remote) rejection(resp *http.Response) error {
	var body struct{ Error jsonrpc.Error }
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxErrorBody)).Decode(&body)
	code := resp.StatusCode
	var err error = &statusError{code: code, message: body.Error.Message, rpcCode: body.Error.Code, location: resp.Header.Get("Location")}
	inSession := resp.Request.Header.Get(headerSession) != "" || r.legacy.Load()

	switch absent := connector.AwayBy(resp, err); {
	case absent != nil && absent.Refused():
		return &connector.NotDone{Err: absent}
	case absent != nil:
		return absent
	case code == http.StatusNotFound && inSession:
		r.wire.spend()
		return &expiredError{fmt.Errorf("%w: %w", errExpired, err), code}
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusBadRequest && inSession:
		// A new session resolves the credentials anew. Some servers answer 400 to a session they forgot.
		r.wire.spend()
	case code == http.StatusMovedPermanently, code == http.StatusTemporaryRedirect, code == http.StatusPermanentRedirect:
		err = fmt.Errorf("%w, and that redirect is not followed; correct the connector's url", err)
	case code/100 != 4, code == http.StatusRequestTimeout, code == connector.StatusClientClosed:
		// These, like a 302 or 303, do not say how the work ended.
		return err
	}
	return &refusal{err}
}
