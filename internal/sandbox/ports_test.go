//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"behest/internal/sandbox/sandboxtest"
)

// serveEcho answers with the cookies that it was sent, and tries to set the console's. It echoes on an upgraded connection.
func serveEcho(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening")
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSet-Cookie: behest-0123abcd-session=x\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
			return
		}
		w.Header()["Set-Cookie"] = []string{"behest-0123abcd-session=x; Path=/console", "=behest-0123abcd-session=x", "own=1"}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	}))
}

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// ask sends a request to a port, as a browser that has the console's cookie and one more.
func ask(t *testing.T, port int, host, headers string) (*http.Response, *bufio.ReadWriter) {
	conn := must(net.Dial("tcp", hostPort("127.0.0.1", port)))
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "GET /console/?a=1 HTTP/1.1\r\nHost: %s:%d\r\nCookie: behest-0123abcd-session=secret; own=1\r\n%s\r\n", host, port, headers)
	both := bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	return must(http.ReadResponse(both.Reader, nil)), both
}

func TestRealAPortIsRelayedWithoutTheConsolesCookies(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		port, silent := freePort(), freePort()
		spec := actor("serve", hostPort("127.0.0.1", port))
		spec.Ports = []int{port, silent}
		if line := start(t, spec); line != "listening" {
			t.Fatal(line)
		}
		for name, c := range map[string]struct {
			port          int
			host, headers string
			want          string
		}{
			"a page":                {port, "localhost", "Sec-Fetch-Mode: navigate\r\n", "200 [own=1]   own=1"},
			"a call by address":     {port, "127.0.0.1", "", "200 [] sandbox  own=1"},
			"a page by address":     {port, "127.0.0.1", "Sec-Fetch-Mode: navigate\r\n", fmt.Sprintf("307 []  http://localhost:%d/console/?a=1", port)},
			"a stranger's name":     {port, "rebound.example", "", "421"},
			"a port with no server": {silent, "localhost", "", "502 []   Nothing in the sandbox answers"},
		} {
			answer, _ := ask(t, c.port, c.host, c.headers)
			defer answer.Body.Close()
			h := answer.Header
			got := fmt.Sprintf("%d %v %s %s %s", answer.StatusCode, h["Set-Cookie"], h.Get("Content-Security-Policy"), h.Get("Location"),
				must(io.ReadAll(answer.Body)))
			if !strings.HasPrefix(got, c.want) || strings.Contains(got, "secret") {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}

		answer, upgraded := ask(t, port, "localhost", "Connection: Upgrade\r\nUpgrade: websocket\r\n")
		defer answer.Body.Close()
		must(upgraded.WriteString("ping\n"))
		check(t, upgraded.Flush())
		if echo, _ := upgraded.ReadString('\n'); echo != "ping\n" || len(answer.Header["Set-Cookie"]) > 0 {
			t.Errorf("an upgraded connection gave %q, after %v", echo, answer.Header)
		}
		// Another address of this machine can still take the port, so the relay holds none but its own.
		must(net.Listen("tcp", hostPort("127.0.0.2", port))).Close()
	})
}

func TestRealAPortThatIsTakenIsRefusedAndOneThatWasUsedIsFreed(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	spec := sh("ls /proc/$$/fd; true")
	spec.Ports = []int{freePort(), taken.Addr().(*net.TCPAddr).Port}
	if _, err := Run(t.Context(), spec); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("port %d is taken", spec.Ports[1])) {
		t.Errorf("got %v", err)
	}
	spec.Ports = spec.Ports[:1]
	for range 2 {
		prints(t, spec, "0\n1\n2\n")
	}
}
