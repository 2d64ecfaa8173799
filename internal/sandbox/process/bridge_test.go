package process

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAnAnswerMayBeginBeforeItsRequestHasEnded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		_, _ = io.Copy(w, r.Body)
	}))
	defer server.Close()
	bridge := httptest.NewServer(newBridge((&Agent{Server: server.URL}).locate, "token"))
	defer bridge.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	body, send := io.Pipe()
	context.AfterFunc(ctx, func() { _ = send.Close() })
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, bridge.URL+"/mcp", body)
	response, err := bridge.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.WriteString(send, "the rest")
	_ = send.Close()
	if echo, err := io.ReadAll(response.Body); string(echo) != "the rest" {
		t.Fatalf("the answer is %q, with %v", echo, err)
	}
}
