//go:build unix

package cli

import "syscall"

// detached keeps a terminal's signals from the server.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
