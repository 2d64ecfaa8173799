package connector

import (
	"context"
	"errors"
	"time"
)

// Caller is the way back to whoever made a call, for as long as it is under way.
type Caller interface {
	// Report says how far the call has come. It does not block.
	Report(Progress)
	// Ask waits for a person to fill in a form, which is a JSON Schema. The call's
	// deadline stands still meanwhile. An error means that nobody answered.
	Ask(ctx context.Context, message string, form map[string]any) (Answer, error)
}

// Progress is a system's own account of a call. Total is zero if it is unknown.
type Progress struct {
	Progress, Total float64
	Message         string
}

// Answer is what a person gave for a form. Fields fit the form, unless they declined.
type Answer struct {
	Declined bool
	Fields   map[string]any
}

// ErrCancelled is the cause with which a read's context ends when its caller no longer wants it.
var ErrCancelled = errors.New("its caller cancelled it")

// Announcer is a connector whose lists can change while it runs.
type Announcer interface {
	// ChangeCounts reaches nothing, and may be called often.
	ChangeCounts() ChangeCounts
}

// ChangeCounts counts the changes of each of a connector's lists.
type ChangeCounts struct{ Tools, Prompts, Resources int64 }

// Change says what has changed at an MCP server.
type Change string

// The changes. After ToolsChanged or SessionEnded, the last [Listing] may be out of date.
const (
	ToolsChanged     Change = "tools"
	PromptsChanged   Change = "prompts"
	ResourcesChanged Change = "resources"
	SessionEnded     Change = "session"
)

// ListingLife is how long an MCP server's listing is relied on without a [Change].
const ListingLife = time.Minute

// Bearer gives the token for a request, with rejected empty. After a 401 it is called once with the token that was rejected.
type Bearer = func(ctx context.Context, rejected string) (string, error)
