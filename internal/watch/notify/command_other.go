//go:build !unix

package notify

import "os/exec"

func endTogether(*exec.Cmd) {}
