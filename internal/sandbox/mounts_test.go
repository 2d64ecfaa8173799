//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"behest/internal/sandbox/sandboxtest"
)

func TestRealAMountShowsAFolderAtAnotherPath(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		dir := folder(t, "home/key", "home/copy/a", "home/copy/data/stale", "home/kept/b", "home/objects/o", "real/a", "real/data/d", "config")
		with := func(script string) Spec {
			spec := sh(script)
			spec.Dir = dir + "/real"
			spec.Hide = []string{dir + "/home"}
			spec.Read = []string{dir + "/real/data"}
			spec.Mounts = []Mount{
				{Source: dir + "/home/copy", Target: dir + "/real", Writable: true},
				{Source: dir + "/home/objects", Target: dir + "/real/git/deep/objects"},
				{Source: dir + "/config", Target: HomeDir + "/.config"},
				{Source: dir + "/home/kept", Target: HomeDir, Writable: true},
			}
			return spec
		}
		prints(t, with("cat a data/* git/deep/objects/o ~/b ~/.config; echo 1 >new; echo 2 >~/new; echo 3 >git/new; ls .."),
			"home/copy/areal/data/dhome/objects/ohome/kept/bconfigreal\n")
		for path, want := range map[string]string{"home/copy/new": "1\n", "home/kept/new": "2\n", "home/copy/git/new": "3\n", "real/new": ""} {
			if got, _ := os.ReadFile(dir + "/" + path); string(got) != want {
				t.Errorf("%s holds %q, want %q", path, got, want)
			}
		}
		prints(t, with("(touch data/x || touch git/deep/objects/x || echo >~/.config || mv git moved || echo fixed) 2>/dev/null"), "fixed\n")
		prints(t, with("ls /proc/self/fd"), "0\n1\n2\n3\n")
	})
}

func TestRealAWritableMountCountsTowardDisk(t *testing.T) {
	dir := folder(t, "home/copy/a")
	spec := sh("for i in 1 2 3 4; do head -c 3M /dev/zero >~/$i; done")
	spec.Hide = []string{dir + "/home"}
	spec.Mounts = []Mount{{Source: dir + "/home/copy", Target: HomeDir, Writable: true}}
	spec.Disk = 8 << 20
	if _, err := Run(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "disk") {
		t.Errorf("got %v, want the disk total", err)
	}
}

// The test's goroutine stands for another sandbox that shares the copy.
func TestRealAMountPointThatBecomesALinkIsNeverFollowed(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		dir := folder(t, "copy/sub/file", "outside/a", "inner")
		check(t, os.Symlink("/oldroot"+dir+"/outside", dir+"/copy/link"), os.Chmod(dir, 0o755), os.Chmod(dir+"/outside", 0o777))
		spec := sh("cat /desk/*/file")
		spec.Mounts = []Mount{{Source: dir + "/copy", Target: "/desk", Writable: true}, {Source: dir + "/inner", Target: "/desk/sub/file"}}
		exchange := func() error {
			return unix.Renameat2(unix.AT_FDCWD, dir+"/copy/sub", unix.AT_FDCWD, dir+"/copy/link", unix.RENAME_EXCHANGE)
		}
		prints(t, spec, "inner")
		check(t, exchange())
		if _, err := Run(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "symbolic link") {
			t.Errorf("with a link in place: %v", err)
		}

		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			for ctx.Err() == nil && exchange() == nil {
				continue
			}
		}()
		for range 40 {
			var out strings.Builder
			spec.Stdout = &out
			_, _ = Run(t.Context(), spec) // Most starts are refused.
			if strings.Contains(out.String(), "copy/sub/file") {
				t.Errorf("the command saw what the mount was to cover")
			}
		}
		stop()
		<-stopped
		if made := must(os.ReadDir(dir + "/outside")); len(made) != 1 {
			t.Errorf("the link's target holds %v", made)
		}
	})
}
