package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/door/mcp"
	"behest/internal/kernel/value"
)

const (
	// maxMessage is past what the server takes, so that it is the one to refuse.
	maxMessage = 16 << 20
	// linger is how long answers are still passed on once standard input has ended.
	linger = 5 * time.Second
)

// bridge relays MCP between standard input and output and a run's HTTP endpoint.
// It reads only as much of a message as its headers need.
type bridge struct {
	*app
	token string

	mu sync.Mutex
	// revision is the one agreed in the handshake, if there was one.
	revision string
	pending  map[string]bool
}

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

func (a *app) mcp() *cobra.Command {
	return command("mcp RUN", "Serve a run from `behest open` as an MCP server on standard input and output", func(args []string) error {
		run, err := ask[wire.IssuedRun](a, at("GET /runs/%s/connection", args[0]), nil)
		if err != nil {
			return err
		}
		return (&bridge{app: a, token: run.Token, pending: map[string]bool{}}).serve()
	})
}

func (b *bridge) serve() error {
	var relays sync.WaitGroup
	lines := bufio.NewScanner(b.stdin)
	for lines.Buffer(nil, maxMessage); lines.Scan(); {
		line := bytes.Clone(bytes.TrimSpace(lines.Bytes()))
		var m message
		if _, garbled := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &m)); garbled && len(line) > 0 {
			b.fail(json.RawMessage("null"), -32700, errors.New("that line is not JSON"))
		} else if m.Method == "initialize" {
			b.relay(m, line)
		} else if !garbled {
			b.note(m, true)
			relays.Go(func() { b.relay(m, line) })
		}
	}
	// The client may be gone, so whatever is still to come must not count as delivered.
	b.mu.Lock()
	for id := range b.pending {
		relays.Go(func() {
			b.relay(message{Method: "notifications/cancelled"}, fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s,"_meta":{%q:true}}}`, id, mcp.StillWanted))
		})
	}
	b.mu.Unlock()
	done := make(chan struct{})
	go func() { relays.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(linger):
	}
	return lines.Err()
}

func (b *bridge) note(m message, pending bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.pending, string(m.ID)); pending && m.ID != nil {
		b.pending[string(m.ID)] = true
	}
}

func (b *bridge) relay(m message, line []byte) {
	defer b.note(m, false)
	response, err := b.post(m, line)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		// Nothing was sent, so sending it to a new server sends it once.
		b.mu.Lock()
		err = b.connect()
		b.mu.Unlock()
		if err == nil {
			response, err = b.post(m, line)
		}
	}
	if err == nil {
		err = b.forward(m, response)
		_ = response.Body.Close()
	}
	if err != nil && m.ID != nil {
		b.fail(m.ID, -32603, fmt.Errorf("no answer came from Behest (%w); make exactly the same call again, and it will join this one rather than run twice", err))
	}
}

func (b *bridge) post(m message, line []byte) (*http.Response, error) {
	b.mu.Lock()
	url, revision := b.url+wire.MCPPath, cmp.Or(m.Params.Meta.Revision, b.revision)
	b.mu.Unlock()
	r, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(line))
	if err != nil {
		return nil, err
	}
	r.Header = http.Header{"Authorization": {"Bearer " + b.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Method": {m.Method}, "Mcp-Name": {"=?base64?" + base64.StdEncoding.EncodeToString([]byte(cmp.Or(m.Params.Name, m.Params.URI, m.Params.TaskID))) + "?="}}
	if revision != "" && m.Method != "initialize" {
		r.Header.Set("Mcp-Protocol-Version", revision)
	}
	return http.DefaultClient.Do(r)
}

// forward passes on the messages of a response, and gives an error if the answer is not among them.
func (b *bridge) forward(request message, response *http.Response) error {
	answered := request.ID == nil
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))
		var m message
		if json.Valid(line) {
			_ = json.Unmarshal(line, &m)
			answered = answered || m.Method == ""
			b.write(line, m.Result.ProtocolVersion)
		} else if len(line) > 0 && !answered && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
			// The server refused the message as a whole, in words.
			b.fail(request.ID, map[bool]int{true: -32601, false: -32600}[bytes.Contains(line, []byte("not handled"))], errors.New(string(line)))
			return nil
		}
		if err != nil && answered {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (b *bridge) write(line []byte, revision string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.revision = cmp.Or(revision, b.revision)
	_, _ = b.raw.Write(append(line, '\n'))
}

func (b *bridge) fail(id json.RawMessage, code int, err error) {
	b.write([]byte(value.Text(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": err.Error()}})), "")
}
