package process

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/record/act"
	"behest/internal/sandbox"
)

// Spec is a sandbox with a task's folders and limits, which begins in the first folder that it may write.
// A folder was checked against a role by its name, so that name must not lead elsewhere.
func Spec(s act.Sandbox, home string) (spec sandbox.Spec, err error) {
	for _, folder := range slices.Concat(s.Read, s.Write) {
		if target, err := filepath.EvalSymlinks(folder); err != nil {
			return spec, fmt.Errorf("the sandbox cannot have %s: %w", folder, err)
		} else if target != folder {
			return spec, fmt.Errorf("the sandbox cannot have %s, which is reached by a symbolic link; name %s instead", folder, target)
		}
	}
	spec = sandbox.Spec{Read: s.Read, Write: s.Write, Hide: []string{home}, Limits: sandbox.Limits{Memory: s.Memory, Disk: s.Disk, Processes: s.Processes}}
	if len(s.Write) > 0 {
		if info, err := os.Stat(s.Write[0]); err == nil && info.IsDir() {
			spec.Dir = s.Write[0]
		}
	}
	return spec, nil
}

// Listen serves a handler on a socket that only this account, and a sandbox that is given it, can reach.
func Listen(handler http.Handler) (socket string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "behest-")
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, "bridge")
	listener, err := net.Listen("unix", socket)
	if err == nil {
		// The folder guards it. A sandbox that root starts runs as another user.
		err = os.Chmod(socket, 0o666)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return socket, func() { _ = server.Close(); _ = os.RemoveAll(dir) }, nil
}
