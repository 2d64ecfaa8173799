//go:build linux

// Package sandboxtest runs tests of confinement under each kind of account, since root's sandboxes are built otherwise.
package sandboxtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// ordinaryID belongs to no account, and is not the one that root's sandboxes take.
const ordinaryID = 65531

// AsEachUser runs a top-level test here and, under root, again in a process of an ordinary user.
func AsEachUser(t *testing.T, test func(t *testing.T)) {
	name := t.Name()
	t.Run("this user", test)
	if os.Geteuid() != 0 {
		return
	}
	t.Run("ordinary user", func(t *testing.T) {
		// A test's own folder is closed to other users.
		dir, err := os.MkdirTemp("/tmp", "sandbox")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		program, err := copySelf(dir)
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(program, "-test.v", "-test.run", "^"+name+"$")
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS: "+name) {
			t.Fatalf("%v\n%s", err, out)
		}
	})
}

// copySelf gives the ordinary user a folder, with the test's program in it.
func copySelf(dir string) (string, error) {
	content, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "test")
	// A child that another test starts meanwhile would hold the file open for writing, and it could not be run.
	syscall.ForkLock.Lock()
	err = os.WriteFile(program, content, 0o700)
	syscall.ForkLock.Unlock()
	if err != nil {
		return "", err
	}
	if err := os.Chown(program, ordinaryID, ordinaryID); err != nil {
		return "", err
	}
	return program, os.Chown(dir, ordinaryID, ordinaryID)
}
