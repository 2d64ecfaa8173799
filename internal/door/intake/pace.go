package intake

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// pace is how slow a client may be. It is timed only while the server waits for it, so a long wait or a long stream is no fault.
type pace struct {
	// bodyPause is the longest silence within a body, and answerPause the longest that a part of an answer may lie unread.
	bodyPause, answerPause time.Duration
	// leastRate is in bytes a second. A client has the pause on top of what this gives it.
	leastRate int
}

var usualPace = pace{bodyPause: 10 * time.Second, answerPause: time.Minute, leastRate: 32 << 10}

func (p pace) timeFor(bytes int) time.Duration {
	return time.Duration(bytes) * time.Second / time.Duration(p.leastRate)
}

// strangerDelay holds back the refusal of a wrong token, which a client could otherwise ask for as fast as it is given.
const strangerDelay = 25 * time.Millisecond

// Paced ends a request whose client is too slow to send its body, or to read its answer.
func Paced(next http.Handler) http.Handler { return usualPace.handler(next) }

func (p pace) handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, control: http.NewResponseController(w), pace: p, bodyOver: r.Body == http.NoBody}
		if !x.bodyOver {
			// This also bounds net/http's own reading of a body that the handler leaves.
			x.awaitBody(p.bodyPause)
			r = r.WithContext(r.Context()) // net/http looks at the body of its own copy.
			r.Body = &pacedBody{ReadCloser: r.Body, exchange: x, credit: p.bodyPause}
		}
		next.ServeHTTP(x, r)
		x.awaitReader(0) // net/http has yet to write what is buffered.
	})
}

// exchange is a response writer that keeps its connection's deadlines. One that the handler sets is never put off.
type exchange struct {
	http.ResponseWriter
	control *http.ResponseController
	pace    pace

	mu                 sync.Mutex
	readBy, writeBy    time.Time
	bodyOver, hijacked bool
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	if status == http.StatusUnauthorized || status == http.StatusProxyAuthRequired {
		time.Sleep(strangerDelay)
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(data []byte) (written int, err error) {
	// In pieces, a client that stops reading is found out after one pause, however large the answer.
	const piece = 256 << 10
	credit := x.pace.answerPause
	for {
		part := data[written:min(written+piece, len(data))]
		credit = min(credit, x.pace.answerPause) + x.pace.timeFor(len(part))
		x.awaitReader(credit - x.pace.answerPause)
		began := time.Now()
		n, err := x.ResponseWriter.Write(part)
		written += n
		if err != nil || written == len(data) {
			return written, err
		}
		credit -= time.Since(began)
	}
}

func (x *exchange) Flush() { _ = x.FlushError() }

func (x *exchange) FlushError() error {
	x.awaitReader(0)
	return x.control.Flush()
}

// Hijack leaves the connection, and its deadlines, to the handler.
func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.hijacked = true
	return x.control.Hijack()
}

// awaitReader gives the client its pause, and so much more, to take what is written next.
func (x *exchange) awaitReader(more time.Duration) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.hijacked {
		_ = x.control.SetWriteDeadline(earliest(time.Now().Add(x.pace.answerPause+more), x.writeBy))
	}
}

func (x *exchange) SetWriteDeadline(deadline time.Time) error {
	x.mu.Lock()
	x.writeBy = deadline
	x.mu.Unlock()
	x.awaitReader(0)
	return nil
}

// awaitBody does nothing once the body is over. From then on net/http reads only to learn that the client has gone,
// and a deadline would end the request.
func (x *exchange) awaitBody(patience time.Duration) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.bodyOver && !x.hijacked {
		_ = x.control.SetReadDeadline(earliest(time.Now().Add(patience), x.readBy))
	}
}

func (x *exchange) SetReadDeadline(deadline time.Time) error {
	x.mu.Lock()
	x.readBy = deadline
	x.mu.Unlock()
	x.awaitBody(x.pace.bodyPause)
	return nil
}

// earliest takes a limit of zero as none.
func earliest(deadline, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(deadline) {
		return limit
	}
	return deadline
}

type pacedBody struct {
	io.ReadCloser
	exchange *exchange
	// credit is how much longer the server will wait. Each byte adds to it, up to one pause.
	credit time.Duration
}

func (b *pacedBody) Read(into []byte) (int, error) {
	x := b.exchange
	x.awaitBody(b.credit)
	began := time.Now()
	n, err := b.ReadCloser.Read(into)
	b.credit = min(b.credit-time.Since(began)+x.pace.timeFor(n), x.pace.bodyPause)
	if err != nil {
		x.mu.Lock()
		x.bodyOver = true
		x.mu.Unlock()
	}
	return n, err
}
