package exchange

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/connector"
)

func TestARequestThatStandsStillOnItsConnectionIsNotSentPastItsDeadline(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var arrived atomic.Bool
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, err := io.ReadAll(r.Body)
				arrived.Store(err == nil)
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			deadline := time.Now().Add(time.Second)
			frozen := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { time.Sleep(time.Until(deadline)) }}
			req, _ := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), frozen), http.MethodPost, server.URL, strings.NewReader("pay"))
			resp, err := Send(server.Client().Transport.(*http.Transport), req, deadline)
			if err == nil {
				resp.Body.Close()
			}
			server.Close()
			if _, notDone := errors.AsType[*connector.NotDone](err); !notDone || arrived.Load() {
				t.Errorf("it arrived: %t, and the error is %v", arrived.Load(), err)
			}
		})
	}
}
