package broker

import (
	"errors"
	"net/http"
	"net/netip"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// kind says what a frame is. The comments name its head, and that of its reply.
type kind uint8

const (
	// Either side sends these.
	kindReply   kind = iota + 1
	kindFailure      // fault
	kindCancel
	kindUnwanted // A cancellation whose cause is [connector.ErrCancelled]

	// The core's requests.
	kindStart // Settings
	kindTools // sessionHead → listingHead, with the definitions as its body
	kindDo    // callHead, with the arguments as its body → resultHead, with the values as its body
	kindProbe // sessionHead
	kindClose // sessionHead
	kindPiece // callbackHead, with a piece of content as its body

	// The broker's requests.
	kindToken      // callbackHead → string
	kindFollow     // callbackHead → bool
	kindPart       // callbackHead, with the data as its body
	kindAsk        // callbackHead, with the form as its body → connector.Answer
	kindOwn        // callbackHead → bool
	kindRoom       // callbackHead
	kindRoomToRead // callbackHead
	kindContent    // callbackHead

	// The broker's notices, which have no reply.
	kindProgress // callbackHead
	kindChanged  // callbackHead
	kindLog      // callbackHead
)

func (k kind) isNotice() bool { return k >= kindProgress }

type sessionHead struct {
	Session uint64
	// Ask is that of [connector.Prober].
	Ask bool `json:",omitempty"`
}

// callHead is a [connector.Call], without what only the core may know or do.
type callHead struct {
	Session, Call  uint64
	Op             string
	Effect         operation.Effect
	Key, KeyHeader string
	// Deadline is in nanoseconds since 1970, so that it holds however long the frame waited.
	Deadline                       int64
	CheckFirst, Literal, Continues bool `json:",omitempty"`
	// These say which callbacks the call has.
	Follow, Hand, Caller, Content bool `json:",omitempty"`
}

// callbackHead has the fields of each request and notice that a broker sends.
type callbackHead struct {
	// Call is zero for what a broker does on its own account, such as a handshake.
	Call    uint64 `json:",omitempty"`
	Session uint64 `json:",omitempty"`
	// Text is a rejected token, a URL, a question, a digest or a line of the log.
	Text     string             `json:",omitempty"`
	Address  netip.AddrPort     `json:",omitzero"`
	Change   connector.Change   `json:",omitempty"`
	Progress connector.Progress `json:",omitzero"`
	Status   int                `json:",omitempty"`
	Header   http.Header        `json:",omitempty"`
	Last     bool               `json:",omitempty"`
	// Size and Footprint are those of [connector.Call.Reserve] and [connector.Call.ReserveText].
	Size, Footprint int `json:",omitempty"`
}

type resultHead struct {
	IsError, StateLost bool `json:",omitempty"`
	// ContentSize is how much of the body is the content. The structured content follows, and then any attachment.
	ContentSize int
	Attachment  *attachmentHead `json:",omitempty"`
}

type attachmentHead struct {
	Size       int
	Type, Name string
}

type listingHead struct {
	Names []string
	// Sizes divides the body into the definitions, which keep their bytes.
	Sizes     []int
	Stateless bool
}

var errBody = errors.New("its parts do not add up")

func resultMessage(result operation.Result) (message, error) {
	content, err := value.Encode(result.Content)
	if err != nil {
		return message{}, err
	}
	structured, err := value.Encode(result.Structured)
	if err != nil {
		return message{}, err
	}
	head := resultHead{IsError: result.IsError, StateLost: result.StateLost, ContentSize: len(content)}
	var data []byte
	if a := result.Attachment; a != nil {
		head.Attachment = &attachmentHead{Size: len(a.Data), Type: a.Type, Name: a.Name}
		data = a.Data
	}
	m, err := newMessage(head, append(content, structured...))
	m.tail = data
	return m, err
}

// result reads the values as strictly as any other from outside. With an [*connector.Unreadable], IsError still holds.
func (m message) result() (operation.Result, error) {
	var head resultHead
	if err := m.decode(&head); err != nil {
		return operation.Result{}, err
	}
	result := operation.Result{IsError: head.IsError, StateLost: head.StateLost}
	if m.dropped {
		return result, connector.TooLarge(operation.MaxResult)
	}
	var attachment *operation.Attachment
	if a := head.Attachment; a != nil {
		if a.Size < 0 || a.Size > len(m.body) {
			return operation.Result{}, errBody
		}
		start := len(m.body) - a.Size
		attachment = &operation.Attachment{Data: m.body[start:], Type: a.Type, Name: a.Name}
		m.body = m.body[:start]
	}
	if head.ContentSize < 0 || head.ContentSize > len(m.body) {
		return operation.Result{}, errBody
	}
	if len(m.body) > maxValues {
		return result, connector.TooLarge(operation.MaxResult)
	}
	content, err := value.Parse(m.body[:head.ContentSize])
	if err != nil {
		return result, &connector.Unreadable{Why: err.Error(), Fix: connector.FixUpstream}
	}
	structured, err := value.Parse(m.body[head.ContentSize:])
	if err != nil {
		return result, &connector.Unreadable{Why: err.Error(), Fix: connector.FixUpstream}
	}
	result.Content, _ = content.([]any)
	result.Structured = structured
	result.Attachment = attachment
	return result, nil
}

// listingMessage leaves out a tool's effect and paths: only a built-in connector may say those, and the core lists these itself.
func listingMessage(listing *connector.Listing) (message, error) {
	head := listingHead{Stateless: listing.Stateless}
	var body []byte
	for _, tool := range listing.Tools {
		head.Names = append(head.Names, tool.Name)
		head.Sizes = append(head.Sizes, len(tool.Definition))
		body = append(body, tool.Definition...)
	}
	return newMessage(head, body)
}

func (m message) listing() (*connector.Listing, error) {
	var head listingHead
	if err := m.decode(&head); err != nil {
		return nil, err
	}
	if m.dropped {
		return nil, errDropped
	}
	if len(head.Names) != len(head.Sizes) {
		return nil, errBody
	}
	listing := &connector.Listing{Stateless: head.Stateless}
	rest := m.body
	for i, size := range head.Sizes {
		if size < 0 || size > len(rest) {
			return nil, errBody
		}
		tool := connector.Tool{Name: head.Names[i], Definition: rest[:size:size]}
		// MCP itself makes its methods for resources and prompts reads, and no tool can have one's name.
		if operation.IsMethod("mcp." + tool.Name) {
			tool.Effect = operation.Read
		}
		listing.Tools = append(listing.Tools, tool)
		rest = rest[size:]
	}
	return listing, nil
}

// object reads a body that holds a JSON object, or null.
func (m message) object() (map[string]any, error) {
	parsed, err := value.Parse(m.body)
	fields, _ := parsed.(map[string]any)
	return fields, err
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// timeOf gives a time with a reading of both clocks, as [connector.Late] needs.
func timeOf(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	now := time.Now()
	return now.Add(time.Unix(0, nanos).Sub(now))
}
