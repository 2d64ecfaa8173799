package workspace

import (
	"context"
	"errors"
	"io"
)

// Record is a run's changes to one folder.
type Record struct {
	dir, root string
}

// Copy is the agent's copy of one real folder.
type Copy struct {
	options Options
	record  *Record
	tree    string
}

var errUnbuilt = errors.ErrUnsupported

func OpenRecord(dir, real string) (*Record, error)                        { return &Record{dir: dir, root: real}, nil }
func (r *Record) Root() string                                            { return r.root }
func (r *Record) Changes() []Change                                       { return nil }
func (r *Record) Waiting() []Change                                       { return nil }
func (r *Record) Hold([]Change, Reason) error                             { return errUnbuilt }
func (r *Record) Decline([]Change) error                                  { return errUnbuilt }
func (r *Record) PlanUndo([]string) ([]Change, error)                     { return nil, errUnbuilt }
func (r *Record) Apply(context.Context, []Change, bool) ([]Change, error) { return nil, errUnbuilt }
func (r *Record) Undo(context.Context, []Change) ([]Change, error)        { return nil, errUnbuilt }
func (r *Record) Open(Version) (io.ReadCloser, error)                     { return nil, errUnbuilt }
func (r *Record) Close() error                                            { return nil }

func Open(context.Context, Options) (*Copy, error)                { return nil, errUnbuilt }
func (c *Copy) Mounts() []Mount                                   { return nil }
func (c *Copy) Omitted() []string                                 { return nil }
func (c *Copy) News() <-chan struct{}                             { return nil }
func (c *Copy) Sync(context.Context, Depth) error                 { return errUnbuilt }
func (c *Copy) Close() error                                      { return nil }
func Remove(string) error                                         { return errUnbuilt }
func (c *Copy) whyHeld(path string, before, after Version) Reason { return Reason{} }
func (c *Copy) hides(path string) bool                            { return false }
func (c *Copy) keepsPrivate(path string) bool                     { return false }
func (c *Copy) notify()                                           {}
