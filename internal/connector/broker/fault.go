package broker

import (
	"context"
	"errors"
	"time"

	"behest/internal/connector"
)

// fault is an error on its way between the processes: its text, and all that a caller may ask of it.
type fault struct {
	Text    string
	NotDone bool       `json:",omitempty"`
	Away    *awayFault `json:",omitempty"`
	// Is names those of the sentinels that it wraps.
	Is []string `json:",omitempty"`
}

type awayFault struct {
	Text   string
	Status int
	After  time.Duration
	Asked  bool
}

var sentinels = map[string]error{
	"unreadable": connector.ErrUnreadable,
	"rejected":   connector.ErrRejected,
	"late":       connector.ErrLate,
	"no client":  connector.ErrNoClient,
	"cancelled":  context.Canceled,
	"deadline":   context.DeadlineExceeded,
}

func faultOf(err error) fault {
	f := fault{Text: err.Error()}
	_, f.NotDone = errors.AsType[*connector.NotDone](err)
	if away, ok := errors.AsType[*connector.Away](err); ok {
		f.Away = &awayFault{Text: away.Error(), Status: away.Status, After: away.After, Asked: away.Asked}
	}
	for name, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Is = append(f.Is, name)
		}
	}
	return f
}

// faultMessage leaves out whole a text that the core would not take, since a cut could hide a secret from the scrubber.
func faultMessage(err error) (message, error) {
	f := faultOf(err)
	m, err := newMessage(f, nil)
	if err != nil || len(m.head) <= maxHead {
		return m, err
	}
	f.Text = "the connector met an error whose text is too long to keep"
	if f.Away != nil {
		f.Away.Text = f.Text
	}
	return newMessage(f, nil)
}

// err rebuilds the error.
func (f fault) err() error {
	rebuilt := &passedError{text: f.Text}
	for _, name := range f.Is {
		if sentinel, known := sentinels[name]; known {
			rebuilt.wrapped = append(rebuilt.wrapped, sentinel)
		}
	}
	if a := f.Away; a != nil {
		away := &connector.Away{Err: errors.New(a.Text), Status: a.Status, After: max(a.After, 0), Asked: a.Asked}
		rebuilt.wrapped = append(rebuilt.wrapped, away)
	}
	if f.NotDone {
		return &connector.NotDone{Err: rebuilt}
	}
	return rebuilt
}

// passedError is an error that the other process had.
type passedError struct {
	text    string
	wrapped []error
}

func (e *passedError) Error() string   { return e.text }
func (e *passedError) Unwrap() []error { return e.wrapped }
