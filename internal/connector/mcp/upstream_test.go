package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// sdkServer is a well-behaved upstream, of the given revision or of all.
func sdkServer(revision string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "upstream"}, &sdk.ServerOptions{
		PageSize:                  2,
		SupportedProtocolVersions: strings.Fields(revision),
	})
	addTool(server, "echo", func(r *sdk.CallToolRequest) string {
		return fmt.Sprintf("%s %s", r.Params.Arguments, r.Params.Meta["behest/key"])
	})
	addTool(server, "revision", func(r *sdk.CallToolRequest) string { return r.Session.InitializeParams().ProtocolVersion })
	addTool(server, "pid", func(*sdk.CallToolRequest) string { return strconv.Itoa(os.Getpid()) })
	addTool(server, "env", func(*sdk.CallToolRequest) string { return strings.Join(append(os.Environ(), os.Args...), "\n") })
	addTool(server, "die", func(*sdk.CallToolRequest) string {
		fmt.Fprintln(os.Stderr, "committed")
		os.Exit(3)
		return ""
	})
	server.AddTool(&sdk.Tool{Name: "hang", InputSchema: anyObject}, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		fmt.Fprintln(os.Stderr, "hanging")
		<-ctx.Done()
		fmt.Fprintln(os.Stderr, "cancelled")
		return nil, ctx.Err()
	})
	return server
}

var anyObject = json.RawMessage(`{"type":"object"}`)

func addTool(server *sdk.Server, name string, answer func(*sdk.CallToolRequest) string) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: anyObject}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: answer(r)}}}, nil
	})
}

func streamable(server *sdk.Server, revision string) http.Handler {
	options := &sdk.StreamableHTTPOptions{Stateless: revision == statelessRevision}
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options)
}

// The raw upstream's tools: one that the SDK would alter, and one that it would choke on.
const (
	richTool = `{"name":"say", "x-vendor":[1.0], "description":"<b>é</b>", "annotations":{"readOnlyHint":true,"mine":1},` +
		`"inputSchema":{"type":"object","properties":{"id":{"const":9007199254740993},"a":{"$ref":"#/$defs/a"}}},` +
		`"outputSchema":{"type":"object","required":["id"]}}`
	brokenTool = `{"name":"broken","description":7,"inputSchema":"none"}`
)

// rawReply answers a call with its argument "reply", where PAD stands for "pad" letters.
func rawReply(message []byte) string {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Arguments struct {
				Reply string
				Pad   int
			}
		}
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return ""
	}
	args := request.Params.Arguments
	reply := strings.Replace(args.Reply, "PAD", strings.Repeat("x", args.Pad), 1)
	reply = strings.Replace(reply, "LATIN", "caf\xe9", 1)
	switch request.Method {
	case "initialize":
		reply = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"raw"}}`
	case "tasks/result":
		reply = `"result":{}`
	case "tools/list":
		reply = `"result":{"tools":[null,` + brokenTool + `,{"name":5},` + richTool + `]}`
	}
	return fmt.Sprintf(`{%s,"jsonrpc":"2.0","id":%s}`, reply, request.ID)
}

// rawHandler serves rawReply as the given content type.
func rawHandler(contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := rawReply(body)
		if reply == "" {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		if contentType == "text/event-stream" {
			reply = ": hello\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: message\r\ndata: " + reply + "\r\n\r\n"
		}
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, reply)
	}
}

// serveRaw serves rawReply on the standard streams, until it has answered the given method.
func serveRaw(until string) {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(rawReply(input.Bytes()))
		if until != "" && strings.Contains(input.Text(), until) {
			return
		}
	}
}
