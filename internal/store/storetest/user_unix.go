//go:build unix

package storetest

import (
	"errors"
	"os"
	"syscall"
)

const nobody = 65534

func unprivileged() *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return &syscall.SysProcAttr{Setpgid: true}
	}
	return &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

func giveAway(paths ...string) (err error) {
	for i := 0; i < len(paths) && os.Geteuid() == 0; i++ {
		err = errors.Join(err, os.Chown(paths[i], nobody, nobody))
	}
	return err
}
