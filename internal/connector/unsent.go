package connector

import (
	"crypto/tls"
	"net"
	"time"
)

// leastToSend leaves TCP time to send a lost packet again.
const leastToSend = time.Second

// StopSendingAt has the system give up a connection if what is written to it next has not been received by a deadline.
//
// A call's connection stays open long after that, for a late answer. TCP would go on trying for minutes, even once
// this process had died, and deliver the request after its doubt was settled. Only Linux is told; a zero deadline sets no limit.
func StopSendingAt(conn net.Conn, deadline time.Time) {
	var limit time.Duration
	if !deadline.IsZero() {
		limit = max(time.Until(deadline), leastToSend)
	}
	shared := false
	if secured, ok := conn.(*tls.Conn); ok {
		shared = secured.ConnectionState().NegotiatedProtocol == "h2"
		conn = secured.NetConn()
	}
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	// Other calls may be using an HTTP/2 connection, so its limit only ever shrinks.
	if had := sendLimit(socket); shared && had != 0 && (limit == 0 || had < limit) {
		return
	}
	setSendLimit(socket, limit)
}
