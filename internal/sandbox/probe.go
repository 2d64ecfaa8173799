package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// Probe runs a trivial command in a sandbox. It gives nil, an [*Unavailable] or ctx's error.
func Probe(ctx context.Context) error { return ProbeFor(ctx, Spec{}) }

// ProbeFor is [Probe] for a sandbox such as spec's.
func ProbeFor(ctx context.Context, spec Spec) error {
	var said strings.Builder
	spec.Command = []string{"true"}
	spec.Stderr = &said
	spec.Time = 30 * time.Second
	code, err := Run(ctx, spec)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, new(*Unavailable)):
		return err
	case err != nil:
		return &Unavailable{Reason: err.Error(), Fix: fixUnknown}
	case code != 0:
		return &Unavailable{
			Reason: fmt.Sprintf("`true` exited with %d inside: %s", code, strings.TrimSpace(said.String())),
			Fix:    "use a system that keeps its programs under /usr or /bin",
		}
	}
	return nil
}

const (
	fixInstall = "install bubblewrap 0.10 or later (`apt install bubblewrap`, `dnf install bubblewrap`)"
	fixUnknown = "check that `bwrap --unshare-all --ro-bind / / true` works for an ordinary user, on Linux 5.14 or later"
)

// diagnose names the fix for a sandbox that failed to start with these words, on the host whose
// root folder is given.
func diagnose(said string, host fs.FS) *Unavailable {
	said = strings.TrimSpace(said)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToLower(said), w) })
	}
	read := func(name string) string {
		text, _ := fs.ReadFile(host, name) // A setting that this kernel lacks is not the cause.
		return strings.TrimSpace(string(text))
	}
	refused := says("namespace", "not permitted", "permission denied")

	fix := fixUnknown
	switch {
	case says("unknown option"):
		fix = "this bubblewrap is too old: " + fixInstall
	case refused && read("proc/sys/user/max_user_namespaces") == "0":
		fix = "user namespaces are off: run `sysctl -w user.max_user_namespaces=15000`"
	case refused && read("proc/sys/kernel/unprivileged_userns_clone") == "0":
		fix = "user namespaces are off: run `sysctl -w kernel.unprivileged_userns_clone=1`"
	case refused && strings.Contains(read("proc/self/status"), "Seccomp:\t2"), says("mount proc"):
		fix = "a seccomp profile or a container forbids namespaces: give Docker `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`; " +
			"in a systemd unit, drop RestrictNamespaces"
	case refused && read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		fix = "AppArmor restricts user namespaces: run `apt install apparmor-profiles`, copy " +
			"/usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, and run `systemctl reload apparmor`"
	}
	return &Unavailable{Reason: said, Fix: fix}
}
