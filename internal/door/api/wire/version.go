package wire

import "runtime/debug"

// release is set by the linker, in `make dist`.
var release string

// Version is that of this build.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
