//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"behest/internal/sandbox/sandboxtest"
)

// onHost is a script that has the host's files, but for dir/above/home, of which it has only own.
func onHost(t *testing.T, dir, script string) Spec {
	check(t, os.MkdirAll(dir+"/above/home/own", 0o700), os.WriteFile(dir+"/above/home/key", []byte("secret"), 0o600))
	spec := sh(script)
	spec.Reach, spec.Dir = Host, dir
	spec.Hide, spec.Write = []string{dir + "/above/home"}, []string{dir + "/above/home/own"}
	spec.Env = map[string]string{"PATH": os.Getenv("PATH")}
	return spec
}

func TestRealHostViewHidesOnlyWhatItIsTold(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		for name, script := range map[string]string{
			"read it":                 "cat above/home/key",
			"write it":                "touch above/home/behest.yaml",
			"read it through a link":  "ln -s above/home link && cat link/key",
			"climb out of its folder": "cat above/home/own/../key",
			"move it":                 "mv above/home moved",
			"move a folder above it":  "mv above moved",
			"see another process":     "test -d /proc/$OUTSIDE",
			"read it from a new view": "unshare -Urm sh -c 'umount -l above/home; cat above/home/key'",
		} {
			dir := t.TempDir()
			spec := onHost(t, dir, script)
			spec.Env["OUTSIDE"] = must(os.Readlink("/proc/self"))
			if code, out := confined(t, spec); code == 0 {
				t.Errorf("it could %s: %s", name, out)
			}
			control := exec.Command("sh", "-c", script)
			control.Dir, control.Env = dir, append(os.Environ(), "OUTSIDE="+spec.Env["OUTSIDE"])
			if out, err := control.CombinedOutput(); err != nil {
				t.Errorf("the control could not %s: %v: %s", name, err, out)
			}
		}

		dir := t.TempDir()
		// A link, unlike mv, shows whether the two folders are on one mount.
		prints(t, onHost(t, dir, "echo a > above/home/own/kept && echo b > above/beside && ln above/beside linked && ls above/home"), "own\n")
		if kept := must(os.ReadFile(dir + "/above/home/own/kept")); string(kept) != "a\n" {
			t.Errorf("its own folder has %q", kept)
		}
	})
}

func TestRealHostViewHidesEveryMountOfAFolder(t *testing.T) {
	if dir := os.Getenv("MOUNTED_TWICE"); dir != "" {
		if !strings.Contains(string(must(os.ReadFile(dir+"/second name/home/key"))), "secret") {
			t.Fatal("the control has no second name")
		}
		if code, out := confined(t, onHost(t, dir, "cat 'second name/home/key'")); code == 0 || !strings.Contains(out, "No such file") {
			t.Fatalf("exit %d: %s", code, out)
		}
		return
	}
	// The test runs again in a namespace of its own, where it may mount.
	dir := t.TempDir()
	onHost(t, dir, "")
	check(t, os.Mkdir(dir+"/second name", 0o700))
	args := []string{"--dev-bind", "/", "/", "--bind", dir + "/above", dir + "/second name", self, "-test.v", "-test.run", "^" + t.Name() + "$"}
	again := exec.Command("bwrap", args...)
	again.Env = append(os.Environ(), "MOUNTED_TWICE="+dir)
	if out, err := again.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestRealRootInTheHostViewHasOthersFilesAndNoDisk(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/theirs", []byte("theirs"), 0o600), os.Chown(dir+"/theirs", 1234, 1234))
	prints(t, onHost(t, dir, "cat theirs; find /dev -type b; mknod disk b 8 0 2>/dev/null; umount above/home 2>/dev/null; ls above/home"), "theirsown\n")
	if _, err := os.Stat(dir + "/disk"); err == nil {
		t.Error("it made a device")
	}
}
