package exchange

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"behest/internal/connector"
)

// lossyListener takes connections, and silently drops each packet that is long enough to hold a request.
func lossyListener(t *testing.T) net.Listener {
	const shortPacket = 100
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN},
		{Code: unix.BPF_JMP | unix.BPF_JGT | unix.BPF_K, K: shortPacket, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: shortPacket},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var refused error
		err := raw.Control(func(fd uintptr) {
			program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
			refused = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, program)
		})
		return errors.Join(err, refused)
	}}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestARequestThatIsLostOnTheWayIsGivenUpAtItsDeadline(t *testing.T) {
	t.Parallel()
	listener := lossyListener(t)
	// The wait for a late answer is far longer than the call's own time.
	listening, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	body := strings.NewReader("pay")
	req, err := http.NewRequestWithContext(listening, http.MethodPost, "http://"+listener.Addr().String(), body)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := Send(&http.Transport{DialContext: Dial}, req, time.Now().Add(2*time.Second))
	if err == nil {
		resp.Body.Close()
	}
	if !errors.Is(err, syscall.ETIMEDOUT) {
		t.Errorf("the system did not give the connection up: %v", err)
	}
	if _, notDone := errors.AsType[*connector.NotDone](err); notDone {
		t.Error("it is said not to have arrived, though only its acknowledgement may have been lost")
	}
}
