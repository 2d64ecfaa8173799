package connector

import (
	"math"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// These fail only on a socket that is closed, which sends nothing.

func sendLimit(socket *net.TCPConn) time.Duration {
	var millis int
	control(socket, func(fd int) { millis, _ = unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT) })
	return time.Duration(millis) * time.Millisecond
}

func setSendLimit(socket *net.TCPConn, limit time.Duration) {
	millis := int(min(limit.Milliseconds(), math.MaxInt32))
	control(socket, func(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, millis) })
}

func control(socket *net.TCPConn, do func(fd int)) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { do(int(fd)) })
}
