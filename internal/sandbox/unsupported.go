//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"runtime"
)

// Run refuses: this system has no sandbox.
func Run(_ context.Context, spec Spec) (exitCode int, err error) {
	closeAll(spec.Inherit)
	return -1, &Unavailable{
		Reason: "it needs Linux on amd64 or arm64, and this is " + runtime.GOOS + " on " + runtime.GOARCH,
		Fix:    "run Behest in a Linux virtual machine, such as Lima or WSL 2",
	}
}

// Init does nothing: this system has no sandbox.
func Init() {}

// GuardMemory does nothing on this system.
func GuardMemory() error { return nil }

// Restrict does nothing on this system.
func Restrict([]uint16) error { return nil }

// KeepChildrenVisible does nothing on this system.
func KeepChildrenVisible() error { return nil }

// Totals has nothing to hold on this system.
func Totals() (Method, error) { return ByWatcher, errors.New("this system has no cgroups") }
