package process

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
)

func TestASandboxHasOnlySoManyConnections(t *testing.T) {
	socket, stop, err := Listen(http.NotFoundHandler())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	for n := 1; n <= maxConnections+1; n++ {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		_, err = bufio.NewReader(conn).ReadString('\n')
		if served := err == nil; served != (n <= maxConnections) {
			t.Fatalf("connection %d was served: %v", n, served)
		}
	}
}
