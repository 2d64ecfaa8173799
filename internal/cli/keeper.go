package cli

import (
	"cmp"
	"errors"
	"sync"

	"behest/internal/door/api/client"
)

// A serverKeeper finds the server for an agent at work, and starts a new one for its home if that one dies.
// It starts none after `behest stop`, or in place of one that BEHEST_URL names. It is safe for concurrent use.
type serverKeeper struct {
	connection *connection
	// first is the server that the agent began with.
	first client.Server

	mu sync.Mutex
	// failure is why the last new server did not start.
	failure error
}

var errNoServer = errors.New("no server is running; `behest runs`, or any other command, starts one")

// find gives no address while the home has no server, since its last port may be a stranger's and must not be sent a token.
func (k *serverKeeper) find() (client.Server, error) {
	if remote() {
		return k.first, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	h := k.connection.home
	taken := h.Taken()
	address := h.Address()
	if address.PID == 0 { // A server withdraws it as it stops, and a new one has yet to give it.
		return client.Server{}, cmp.Or(k.failure, errNoServer)
	}
	k.failure = nil
	if !taken || address.URL != k.connection.URL() {
		k.failure = k.connection.Reconnect()
	}
	if k.failure != nil {
		return client.Server{}, k.failure
	}
	return k.connection.find()
}

func (k *serverKeeper) locate() (string, error) {
	server, err := k.find()
	return server.URL, err
}
