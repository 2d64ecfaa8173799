//go:build real && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// It builds for this machine alone, with the flags of the other tests, so that nothing is compiled again.
func TestRealTheArchiveAndThePackageRunAnExample(t *testing.T) {
	d := newDesk(t)
	dist := exec.CommandContext(t.Context(), "make", "-C", "..", "dist", "VERSION=1.2.0-rc.1", "TARGETS=linux/"+runtime.GOARCH, "DIST="+d.dir, "BUILD_FLAGS=")
	if said, err := dist.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	archive, deb := "behest_1.2.0-rc.1_linux_"+runtime.GOARCH, "behest_1.2.0-rc.1_"+runtime.GOARCH+".deb"
	if checked := d.output("sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, "\n") != 2 {
		t.Errorf("the checksums cover\n%s", checked)
	}
	if version := d.output("dpkg-deb", "--field", deb, "Version"); version != "1.2.0~rc.1\n" {
		t.Errorf("the package's version is %q, which does not sort before 1.2.0", version)
	}
	d.output("tar", "-xzf", archive+".tar.gz")
	d.output("dpkg-deb", "--raw-extract", deb, "root")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		d.output("sh", "-n", "root/DEBIAN/"+script)
	}
	for file, text := range map[string]string{
		archive + "/THIRD-PARTY.txt":                        "Permission is hereby granted",
		archive + "/completions/_behest":                    "#compdef behest",
		"root/usr/share/bash-completion/completions/behest": "__start_behest",
		"root/usr/share/behest/task.schema.json":            d.output(binary, "schema", "task"),
	} {
		if !strings.Contains(d.read(file), text) {
			t.Errorf("%s lacks %.40q", file, text)
		}
	}

	started := regexp.MustCompile(`(?m)^ExecStart=(\S+) serve`).FindStringSubmatch(d.read("root/usr/lib/systemd/system/behest.service"))
	if started == nil {
		t.Fatal("the unit starts no server")
	}
	for _, program := range []string{d.path(archive + "/behest"), filepath.Join(d.path("root"), started[1])} {
		d.want(gjson.Parse(d.output(program, "version", "--json")), "version", "v1.2.0-rc.1")
		d.output(program, "init", "--example", "invoices")
		d.want(gjson.Parse(d.output(program, "run", "invoices/task.yaml", "--json")), "state", "done", "output.ordered.#", "3")
		d.output(program, "stop")
		d.must(os.RemoveAll(d.path("invoices")))
	}
}
