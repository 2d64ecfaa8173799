//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"behest/internal/sandbox/sandboxtest"
)

func TestRealOnlyGrantedFilesAreSeen(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		dir := folder(t, "secret", "in/a", "out/b", "one", "link -> in")
		with := func(script string) Spec {
			spec := sh("cd " + dir + "; " + script)
			spec.Read, spec.Write = []string{dir + "/link", dir + "/one"}, []string{dir + "/out"}
			return spec
		}
		prints(t, with("cat link/a one; echo new >out/c; rm out/b"), "in/aone")
		if got := string(must(os.ReadFile(dir + "/out/c"))); got != "new\n" {
			t.Errorf("the host sees %q", got)
		}
		if uid := must(os.Stat(dir + "/out/c")).Sys().(*syscall.Stat_t).Uid; int(uid) != os.Geteuid() {
			t.Errorf("the new file belongs to user %d", uid)
		}
		onlyOutside(t, with("cat secret"), "no such file")
		onlyOutside(t, with("touch link/a"), "read-only")
		prints(t, sh("for d in / /dev /usr /etc /behest; do test -w $d && echo $d; done; true"), "")
	})
}

func TestRealAHiddenPathIsMaskedAndStaysPut(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		dir := folder(t, "w/deep/home/key", "w/token", "w/git/hooks/x", "alias -> w", "home -> w/deep/home")
		with := func(script string) Spec {
			spec := sh("cd " + dir + "; " + script)
			spec.Write, spec.Read = []string{dir + "/alias"}, []string{dir + "/w/git/hooks"}
			spec.Hide = []string{dir + "/home", dir + "/w/token"}
			return spec
		}
		prints(t, with("touch w/deep/new; ls -A w/deep/home"), "")
		onlyOutside(t, with("cat alias/deep/home/key"), "no such file")
		onlyOutside(t, with("cat w/token"), "denied")
		onlyOutside(t, with("touch w/deep/home/planted"), "read-only")
		onlyOutside(t, with("touch w/git/hooks/x"), "read-only")
		onlyOutside(t, with("mv w/deep w/moved && mv w/moved w/deep"), "busy")
		onlyOutside(t, with("mv w/git w/moved"), "busy")
	})
}

func TestRealNothingIsLeftForTheNextRun(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		const list = "find /tmp /dev/shm $HOME -type f | wc -l"
		prints(t, sh("touch a /tmp/b /dev/shm/c $HOME/d; "+list), "4\n")
		prints(t, sh(list), "0\n")
	})
}

func TestRealFilesAreExecutableAndReadOnly(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		script := "#!/bin/sh\nchmod u+w $0 2>/dev/null || echo fixed\n"
		prints(t, Spec{Command: []string{FilesDir + "/bin/tool"}, Files: map[string][]byte{"bin/tool": []byte(script)}}, "fixed\n")
	})
}

func TestRealTheChildIsNeverRoot(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		prints(t, sh(`test $(id -u) != 0 && ! test -O /usr && awk '/^Cap(Inh|Prm|Eff|Amb)/ {print $2}' /proc/self/status | uniq`), "0000000000000000\n")
		// Bubblewrap empties the bounding set only of the capabilities that it was compiled to know. NoNewPrivs bars gaining the rest.
		prints(t, sh(`awk '/^CapBnd/ {print substr($2, 8)} /^NoNewPrivs/ {print $2}' /proc/self/status`), "000000000\n1\n")
		if os.Geteuid() != 0 {
			return
		}
		dir := folder(t, "mine", "theirs/a")
		check(t, os.Chown(dir+"/theirs", 1234, 1234), os.Chown(dir+"/theirs/a", 1234, 99))
		spec := sh("chmod u+s " + dir + "/mine")
		spec.Write = []string{dir}
		onlyOutside(t, spec, "not permitted")

		spec = sh("echo more >>a; touch b")
		spec.Dir, spec.Write = dir+"/theirs", []string{dir + "/theirs"}
		prints(t, spec, "")
		if uid := must(os.Stat(dir + "/theirs/b")).Sys().(*syscall.Stat_t).Uid; uid != 1234 {
			t.Errorf("a new file in the folder of user 1234 belongs to user %d", uid)
		}
	})
}

func TestRealTheSystemsSettingsAreAsOutside(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		const script = "cat /etc/os-release /etc/services /etc/mime.types /etc/localtime /etc/fonts/fonts.conf 2>&1 | cksum; " +
			"tput -T xterm colors; python3 -c 'import mimetypes; print(mimetypes.guess_type(\"a.deb\"))'"
		prints(t, sh(script), string(must(exec.Command("sh", "-c", "PATH="+DefaultPath+"; "+script).Output())))
		prints(t, sh("ls /etc/pip.conf /etc/npmrc /etc/shadow /etc/ssl/private /etc/maven/settings.xml 2>/dev/null; true"), "")
	})
}
