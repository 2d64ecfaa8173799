package workspace

import (
	"context"
	"errors"
	"io"
)

// repositories are the git repositories of one Copy.
type repositories struct{}

// openRepositories is called before anything is copied. found has each folder of the real one that holds a ".git"; the top is "".
func openRepositories(_ context.Context, _ *Copy, _ []string) (*repositories, error) {
	return &repositories{}, nil
}

// prepare is called once the files are in the copy. resumed is false if the copy was reset.
func (g *repositories) prepare(_ context.Context, _ bool) error { return nil }

func (g *repositories) mounts() []Mount { return nil }

// control has the relative paths that the repositories' settings make control files.
func (g *repositories) control() []string { return nil }

func (g *repositories) sync(_ context.Context, _ Depth) error { return nil }

func (g *repositories) close() error { return nil }

// gitRecord is the part of a Record that has the changes of the kinds Branch and Setting.
type gitRecord struct{}

func openGitRecord(_ *Record) (*gitRecord, error) { return &gitRecord{}, nil }

func (g *gitRecord) changes() []Change { return nil }

func (g *gitRecord) waiting() []Change { return nil }

func (g *gitRecord) apply(_ context.Context, _ []Change, _ bool) ([]Change, error) { return nil, nil }

func (g *gitRecord) hold(_ []Change, _ Reason) error { return nil }

func (g *gitRecord) decline(_ []Change) error { return nil }

func (g *gitRecord) planUndo(_ []string) ([]Change, error) { return nil, nil }

func (g *gitRecord) undo(_ context.Context, _ []Change) ([]Change, error) { return nil, nil }

func (g *gitRecord) open(_ Version) (io.ReadCloser, error) { return nil, errors.ErrUnsupported }

func (g *gitRecord) close() error { return nil }
