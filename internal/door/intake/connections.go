package intake

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// MaxStrangers bounds a listener's connections on which nobody has authenticated. The oldest makes way for a new one.
	MaxStrangers = 512
	// MaxConnections is how many connections one tree may keep. Any more count as strangers'.
	MaxConnections = 1024
	// strangerGrace is the time that every connection has to authenticate, however many others wait.
	strangerGrace = 250 * time.Millisecond
)

// connections is a listener that keeps count of what it has accepted.
type connections struct {
	net.Listener

	mu     sync.Mutex
	byConn map[net.Conn]*connection
	// strangers holds a *connection for each that has no owner, oldest first.
	strangers list.List
	byOwner   map[string]int
}

type connection struct {
	all      *connections
	conn     net.Conn
	accepted time.Time
	// place is set while it is a stranger's, and owner afterwards.
	place *list.Element
	owner string
}

type connectionKey struct{}

func newConnections(l net.Listener) *connections {
	return &connections{Listener: l, byConn: map[net.Conn]*connection{}, byOwner: map[string]int{}}
}

func (all *connections) Accept() (net.Conn, error) {
	conn, err := all.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for !all.makeRoom() {
		time.Sleep(strangerGrace / 50)
	}
	return conn, nil
}

// makeRoom reports whether there is room for one more stranger, and closes the oldest for that if it has had its time.
func (all *connections) makeRoom() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.strangers.Len() < MaxStrangers {
		return true
	}
	oldest := all.strangers.Front().Value.(*connection)
	if time.Since(oldest.accepted) < strangerGrace {
		return false
	}
	all.forget(oldest)
	// To close a TLS connection is to write to it, which may wait.
	conn := oldest.conn
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
	return true
}

func (all *connections) add(conn net.Conn) *connection {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := &connection{all: all, conn: conn, accepted: time.Now()}
	c.place = all.strangers.PushBack(c)
	all.byConn[conn] = c
	return c
}

func (all *connections) remove(conn net.Conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if c := all.byConn[conn]; c != nil {
		all.forget(c)
	}
}

func (all *connections) forget(c *connection) {
	delete(all.byConn, c.conn)
	if c.place != nil {
		all.strangers.Remove(c.place)
		c.place = nil
		return
	}
	all.byOwner[c.owner]--
	if all.byOwner[c.owner] == 0 {
		delete(all.byOwner, c.owner)
	}
}

// recognise takes a request's connection from among the strangers', unless its owner has so many already.
func recognise(r *http.Request, owner string, most int) {
	c, _ := r.Context().Value(connectionKey{}).(*connection)
	if c == nil {
		return
	}
	all := c.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if c.place == nil || all.byOwner[owner] >= most {
		return
	}
	all.strangers.Remove(c.place)
	c.place = nil
	c.owner = owner
	all.byOwner[owner]++
}
