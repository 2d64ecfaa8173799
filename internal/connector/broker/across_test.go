package broker

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	httpapi "behest/internal/connector/http"
	"behest/internal/connector/mcp"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

func TestABinaryBodyLosesSecretsThatOnlyTheCoreKnows(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const sent, want = "\xff\x00 another-secret", "\xff\x00 [secret another]"
	for name, c := range map[string]struct {
		status  int
		headers []string
	}{
		"a success":        {status: http.StatusOK},
		"with its headers": {status: http.StatusOK, headers: []string{"Date"}},
		"a failure":        {status: http.StatusBadRequest},
	} {
		settings := api(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/octet-stream")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, sent)
		})
		settings.HTTP.Settings = map[string]httpapi.Settings{"post": {ResponseHeaders: c.headers}}
		result, err := newRig(settings).open(t).Do(t.Context(), connectortest.Call(t, "post", `{}`))
		text := value.Text(result)
		if err != nil || strings.Contains(text, encode(sent)) {
			t.Errorf("%s gave %s, %v", name, text, err)
		}
		body := fmt.Sprintf(`{"base64":%q,"content_type":"application/octet-stream","size":%d}`, encode(want), len(want))
		if !result.IsError && !strings.Contains(text, body) {
			t.Errorf("%s gave %s, without %s", name, text, body)
		}
	}
}

// A task is cancelled only if its caller no longer wants it, and not if Behest merely stops listening.
func TestAnUpstreamsTaskIsCancelledWithItsRead(t *testing.T) {
	for cause, want := range map[error]int32{connector.ErrCancelled: 1, context.Canceled: 0} {
		ctx, cancel := context.WithCancelCause(t.Context())
		var cancelled atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			request := gjson.ParseBytes(body)
			result := `{}`
			switch request.Get("method").Str {
			case "initialize":
				w.Header().Set("Mcp-Session-Id", "1")
				result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"tasks"}}`
			case "tools/list":
				result = `{"tools":[{"name":"long"}]}`
			case "tools/call":
				result = `{"resultType":"task","taskId":"t"}`
			case "tasks/get":
				cancel(cause)
				result = `{"status":"working"}`
			case "tasks/cancel":
				cancelled.Add(1)
			default:
				w.WriteHeader(http.StatusAccepted)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id").Raw, result)
		}))
		t.Cleanup(server.Close)
		_, err := newRig(Settings{MCP: &mcp.Options{URL: server.URL}}).open(t).Do(ctx, connectortest.Read(t, "long", `{}`))
		if err == nil || cancelled.Load() != want {
			t.Errorf("after %q the task was cancelled %d times, and the call gave %v", cause, cancelled.Load(), err)
		}
	}
}

func TestABrokerThatIgnoresAProbeIsReplacedAndEndsAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Pointer[liar]
		s := lying(t, func(l *liar, _ kind, _ message) (message, error) {
			hung.CompareAndSwap(nil, l)
			if hung.Load() == l {
				<-l.peer.life.Done()
			}
			return resultMessage(operation.Result{})
		})
		first := make(chan error, 1)
		go func() {
			_, err := s.Do(t.Context(), connectortest.Call(t, "post", `{}`))
			first <- err
		}()
		synctest.Wait()
		probing, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := s.Probe(probing, true); err == nil {
			t.Fatal("the probe was answered")
		}

		calling, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := s.Do(calling, connectortest.Call(t, "post", `{}`)); err != nil {
			t.Errorf("the next call went to the same broker: %v", err)
		}
		if len(first) > 0 {
			t.Fatalf("the first call's answer is no longer awaited: %v", <-first)
		}
		s.Close()
		synctest.Wait()
		if len(first) == 0 {
			t.Fatal("the first broker has outlived its connector")
		}
		if err := <-first; err == nil || connector.Unsent(err) {
			t.Errorf("the first call must be in doubt: %v", err)
		}
	})
}
