//go:build !linux

package workspace

import (
	"errors"
	"io/fs"
	"os"
)

// Only Linux has a sandbox, so no folder is opened elsewhere.
var errNoCopies = errors.New("copies of folders need Linux")

func openDir(string, bool) (*dir, error)                   { return nil, errNoCopies }
func (*dir) sub(string) (*dir, error)                      { return nil, errNoCopies }
func (*dir) close()                                        {}
func (*dir) names() ([]string, error)                      { return nil, errNoCopies }
func (*dir) stat(string) (stamp, error)                    { return stamp{}, errNoCopies }
func (*dir) setMode(fs.FileMode) error                     { return errNoCopies }
func (*dir) openFile(string) (*os.File, stamp, error)      { return nil, stamp{}, errNoCopies }
func (*dir) openToRewrite(string) (*os.File, stamp, error) { return nil, stamp{}, errNoCopies }
func (*dir) readLink(string) (string, error)               { return "", errNoCopies }
func (*dir) create(string) (*os.File, error)               { return nil, errNoCopies }
func (*dir) makeLink(string, string) error                 { return errNoCopies }
func (*dir) makeFolder(string) error                       { return errNoCopies }
func (*dir) setTime(string, int64) error                   { return errNoCopies }
func (*dir) setOwner(string, uint32, uint32)               {}
func (*dir) unlink(string) error                           { return errNoCopies }
func (*dir) removeFolder(string) error                     { return errNoCopies }
func (*dir) rename(string, *dir, string) error             { return errNoCopies }
func (*dir) move(string, *dir, string) error               { return errNoCopies }
func (*dir) exchange(string, *dir, string) error           { return errNoCopies }
func statFile(*os.File) (stamp, error)                     { return stamp{}, errNoCopies }
func beingWritten(*os.File) bool                           { return false }
func hasHoles(*os.File) bool                               { return false }
func monopolise(*os.File) error                            { return errNoCopies }
func copyAttributes(_, _ *os.File)                         {}
func freeBytes(int) (int64, error)                         { return 0, errNoCopies }
func startWriting(*os.File)                                {}
func syncFileSystem(*os.File) error                        { return errNoCopies }

type inotify struct{}

func openInotify() (*inotify, error)     { return nil, errNoCopies }
func (*inotify) add(*dir) (int, error)   { return 0, errNoCopies }
func (*inotify) wait() error             { return errNoCopies }
func (*inotify) drain(func(event)) error { return errNoCopies }
func (*inotify) close()                  {}
