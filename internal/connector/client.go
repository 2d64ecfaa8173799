package connector

import (
	"errors"
	"net"
	"net/http"
)

// Part is a piece of the answer to a bridged call: one that is of use only to a
// client who is there to take it, and is never sent again.
type Part struct {
	// Status and Header are set in the first part of a model's answer.
	Status int
	Header http.Header
	Data   []byte
	// Conn is a tunnel's far end. Whoever takes the part closes it.
	Conn net.Conn
	// Last is kept from the client until the outcome is recorded. No part follows it.
	Last bool
}

// ErrNoClient is why a bridged call with no [Call.Hand] is not made.
var ErrNoClient = errors.New("it is made only for a client that waits at the bridge's proxy or model endpoint, and none does")
