// Package stdio is `behest mcp`: it relays MCP between standard input and output and a run's HTTP endpoint.
// It reads only as much of a message as the HTTP headers need, and leaves every decision to the server. Start at [Relay].
package stdio

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

const (
	// maxMessage is past what the server takes, so that the server is the one to refuse.
	maxMessage = 16 << 20
	// linger is how long answers are still passed on once the input has ended.
	linger = 5 * time.Second
)

// JSON-RPC's error codes.
const (
	parseError     = -32700
	invalidRequest = -32600
	methodNotFound = -32601
	internalError  = -32603
)

// Server is where messages go. Its methods are called concurrently.
type Server interface {
	// Locate gives the server's present address, without a path.
	Locate() (string, error)
	// Reconnect finds or starts a server in place of one that is gone.
	Reconnect() error
}

// Relay passes each line of in to the server with a run's token, and writes the answers to out, until in ends.
func Relay(in io.Reader, out io.Writer, server Server, transport http.RoundTripper, token string) error {
	r := &relay{server: server, http: &http.Client{Transport: transport}, token: token, out: out, pending: map[string]bool{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		r.accept(bytes.Clone(bytes.TrimSpace(lines.Bytes())))
	}
	r.stopListening()
	r.awaitExchanges()
	return lines.Err()
}

type relay struct {
	server    Server
	http      *http.Client
	token     string
	exchanges sync.WaitGroup

	mu  sync.Mutex
	out io.Writer
	// revision is the protocol's, as agreed in the handshake if there was one.
	revision string
	// pending holds the ids of the requests that have no answer yet.
	pending map[string]bool
}

// message is as much of an MCP message as the relay needs.
type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, URI, TaskID string
		Meta              struct {
			Revision string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
	Result struct{ ProtocolVersion string }
}

// accept takes one line from the client.
func (r *relay) accept(line []byte) {
	if len(line) == 0 {
		return
	}
	var m message
	err := json.Unmarshal(line, &m)
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		r.writeError(json.RawMessage("null"), parseError, "that line is not JSON")
		return
	}
	if m.Method == "initialize" {
		// Later messages need the revision that this one agrees on.
		r.exchange(m, line)
		return
	}
	r.addPending(m.ID)
	r.exchanges.Go(func() { r.exchange(m, line) })
}

// stopListening tells the server that the client may be gone, so that no answer still to come counts as delivered.
func (r *relay) stopListening() {
	const format = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s,"_meta":{%q:true}}}`
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.pending {
		line := fmt.Appendf(nil, format, id, wire.StillWanted)
		r.exchanges.Go(func() { r.exchange(message{Method: "notifications/cancelled"}, line) })
	}
}

func (r *relay) awaitExchanges() {
	done := make(chan struct{})
	go func() {
		r.exchanges.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(linger):
	}
}

func (r *relay) addPending(id json.RawMessage) {
	if id == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[string(id)] = true
}

func (r *relay) removePending(id json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pending, string(id))
}

// exchange sends one message, and sees to it that a request gets an answer, if only an error.
func (r *relay) exchange(m message, line []byte) {
	defer r.removePending(m.ID)
	err := r.sendAndForward(m, line)
	if err != nil && m.ID != nil {
		advice := "make exactly the same call again, and it will join this one rather than run twice"
		r.writeError(m.ID, internalError, fmt.Sprintf("no answer came from Behest (%v); %s", err, advice))
	}
}

func (r *relay) sendAndForward(m message, line []byte) error {
	response, err := r.post(m, line)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		// Nothing was sent, so sending it to a new server sends it once.
		if err := r.server.Reconnect(); err != nil {
			return err
		}
		response, err = r.post(m, line)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return r.forward(m, response)
}

func (r *relay) post(m message, line []byte) (*http.Response, error) {
	url, err := r.server.Locate()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(http.MethodPost, url+wire.MCPPath, bytes.NewReader(line))
	if err != nil {
		return nil, err
	}
	name := cmp.Or(m.Params.Name, m.Params.URI, m.Params.TaskID)
	request.Header = http.Header{
		"Authorization": {"Bearer " + r.token},
		"Content-Type":  {"application/json"},
		"Accept":        {"application/json, text/event-stream"},
		"Mcp-Method":    {m.Method},
		"Mcp-Name":      {"=?base64?" + base64.StdEncoding.EncodeToString([]byte(name)) + "?="},
	}
	r.mu.Lock()
	revision := cmp.Or(m.Params.Meta.Revision, r.revision)
	r.mu.Unlock()
	if revision != "" && m.Method != "initialize" {
		request.Header.Set("Mcp-Protocol-Version", revision)
	}
	return r.http.Do(request)
}

// forward passes on the messages of a response, and gives an error if the answer is not among them.
func (r *relay) forward(request message, response *http.Response) error {
	answered := request.ID == nil
	inWords := strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain")
	lines := bufio.NewReader(response.Body)
	for {
		line, err := lines.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))
		switch {
		case json.Valid(line):
			var m message
			_ = json.Unmarshal(line, &m) // A field of another type is for the client to judge.
			answered = answered || m.Method == ""
			r.write(line, m.Result.ProtocolVersion)
		case inWords && !answered && len(line) > 0:
			r.writeRefusal(request.ID, string(line))
			return nil
		}
		if err == nil {
			continue
		}
		if answered {
			return nil
		}
		return err
	}
}

// write sends a line to the client, and notes the revision that it agrees on, if any.
func (r *relay) write(line []byte, revision string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision = cmp.Or(revision, r.revision)
	_, _ = r.out.Write(append(line, '\n'))
}

// writeRefusal answers a request that the server refused as a whole, in words.
func (r *relay) writeRefusal(id json.RawMessage, words string) {
	code := invalidRequest
	if strings.Contains(words, "not handled") {
		code = methodNotFound
	}
	r.writeError(id, code, words)
}

func (r *relay) writeError(id json.RawMessage, code int, text string) {
	answer := map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": text}}
	r.write([]byte(value.Text(answer)), "")
}
