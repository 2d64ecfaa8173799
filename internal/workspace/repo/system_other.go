//go:build !linux || !(amd64 || arm64)

package repo

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
)

// This system has no sandbox, so no copy is made on it.

const plainRead = os.O_RDONLY

func ownerOf(fs.FileInfo) owner { return owner{} }

func (o owner) start(*exec.Cmd) {}

func statIn(*os.File, string) (stat, bool) { return stat{}, false }

func inodeOf(fs.FileInfo) uint64 { return 0 }

func lockFile(*os.File) error { return errors.ErrUnsupported }
