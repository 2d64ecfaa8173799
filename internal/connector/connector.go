// Package connector says what the gate needs of a system that Behest reaches. Start at [Connector], whose Do
// says what an error proves about a call. Each kind of connector has a folder here.
package connector

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
)

// Connector is one system. Its methods may be called concurrently.
type Connector interface {
	// Tools lists the operations. It is called before every call, so it is
	// cheap and gives the same pointer for as long as the list is unchanged.
	Tools(ctx context.Context) (*Listing, error)
	// Do sends a call at most once, and never sends it again by itself. A result
	// is the system's own answer, even one that reports an error. A [*NotDone]
	// means that it was never sent, or was turned away. Any other error leaves it in doubt.
	Do(ctx context.Context, call Call) (operation.Result, error)
	// Close ends whatever the connector started.
	Close() error
}

// Call is an allowed call whose intent is in the ledger.
type Call struct {
	decision.Warrant
	// Effect is the operation's. Any but a read's counts as a write's.
	Effect operation.Effect
	// Key is the same on every send of this call, and on no other call.
	Key string
	// KeyHeader names the header that must carry Key, if the operator gave one.
	KeyHeader string
	// CheckFirst is set for a write that could not simply go again if it were turned away. A connector
	// that can test its token and its session without an effect does so before it sends such a call.
	CheckFirst bool
	// Deadline is when the gate stops waiting. Nothing may be sent after it; zero is no limit.
	Deadline time.Time

	// Literal means that a permit names, as it is written, the host that the call reaches.
	Literal bool
	// Follow decides and records a redirect to another URL, and gives Literal for it. An error forbids it.
	Follow func(ctx context.Context, url string) (literal bool, err error)
	// Deliver gives a part of the answer to the client of a bridged call. It is nil if there is none.
	Deliver func(Part) error

	// ReserveText waits until there is room to read an answer of at most so many bytes. It takes the place of all room that
	// the call had, so zero gives that back. It is nil where nothing bounds that.
	ReserveText func(size int) error
	// Reserve waits until there is room for an answer of so many bytes, as text and once parsed. It is nil where nothing bounds that.
	Reserve func(size, footprint int) error

	// Content writes the content of a bytes value, among the arguments that [Tool.Bytes] names. Use [Call.CopyBytes].
	Content func(w io.Writer, digest string) error

	// RecalledToken is set only in a receipt's probe. It names the recalled credential with which the call must be sent.
	RecalledToken string

	// Caller takes the progress and the questions of a call. It may be nil.
	Caller Caller

	// Continues means that the call's tree has called this connector before, and may rely on what the upstream kept.
	Continues bool

	// Run, and the provenance of the arguments, are for a connector that keeps values.
	Run string
	operation.Provenance
}

// Listing is a connector's operations at one time. It is never changed once returned.
type Listing struct {
	Tools []Tool
	// SetAside says, by name, why each operation that is not among Tools cannot be used.
	SetAside map[string]string
	// Stateless means an MCP server that keeps no sessions, so that it cannot tell one client from another.
	Stateless bool
}

// Equal reports whether two listings of an MCP server say the same. Other may be nil.
func (l *Listing) Equal(other *Listing) bool {
	same := func(a, b Tool) bool { return a.Name == b.Name && bytes.Equal(a.Definition, b.Definition) }
	return other != nil && l.Stateless == other.Stateless && slices.EqualFunc(l.Tools, other.Tools, same)
}

// Find gives the tool of that name, or nil.
func (l *Listing) Find(name string) *Tool {
	i := slices.IndexFunc(l.Tools, func(tool Tool) bool { return tool.Name == name })
	if i < 0 {
		return nil
	}
	return &l.Tools[i]
}

// Tool is one operation as its connector describes it.
type Tool struct {
	Name string
	// Definition is an MCP tool definition, byte for byte as an upstream gave it.
	Definition json.RawMessage
	// Effect and Paths are set by built-in connectors only; an upstream's word is not taken.
	Effect operation.Effect
	// Paths names the arguments that the gate makes absolute.
	Paths []string
	// Bytes and Bridged are those of [operation.Spec].
	Bytes   []string `json:",omitempty"`
	Bridged bool
}

// NotDone is a call that provably was never sent, unless it holds an [*Away] with a Status. Such a call
// was sent, and turned away with an answer that invites another try: throttling, or an expired token or
// session. That answer is no proof that nothing happened, so the gate decides whether the call goes again.
type NotDone struct{ Err error }

func (e *NotDone) Error() string { return e.Err.Error() }
func (e *NotDone) Unwrap() error { return e.Err }

// Unsent reports whether err proves that a call was never sent.
func Unsent(err error) bool {
	_, notDone := errors.AsType[*NotDone](err)
	away, isAway := errors.AsType[*Away](err)
	return notDone && (!isAway || away.Status == 0)
}

// ErrUnreadable marks an answer that is too large or malformed to use. Sending
// the call again would not help.
var ErrUnreadable = errors.New("the answer cannot be read")

// Panicked is the error of a call that met a panic. A read fails by it, and a write is left in doubt.
func Panicked(cause error) error { return fmt.Errorf("%w: %w", ErrUnreadable, cause) }

// ErrRejected marks a probe whose credential the provider turned away.
var ErrRejected = errors.New("the provider rejected the credential")

// Resolver fills each credential://NAME in a setting. A connector is handed one
// that knows only the credentials which its own settings name.
type Resolver func(ctx context.Context, setting string) (string, error)
