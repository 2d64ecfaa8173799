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
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil && code == 0 {
		return nil
	}
	u, diagnosed := errors.AsType[*Unavailable](err)
	switch {
	case diagnosed:
	case err != nil:
		u = &Unavailable{Reason: err.Error(), Fix: fixUnknown}
	default:
		u = &Unavailable{
			Reason: fmt.Sprintf("`true` exited with %d inside: %s", code, strings.TrimSpace(said.String())),
			Fix:    "use a system that keeps its programs under /usr or /bin",
		}
	}
	if errors.Is(err, ErrTime) || slices.Contains(killedCodes, code) || u.Reason == "" || isShortage(u) {
		u.Temporary = true
		u.Fix = fixTemporary
	}
	return u
}

// killedCodes are those of SIGHUP, SIGINT, SIGKILL and SIGTERM. SIGSYS is a seccomp profile's answer, and lasts.
var killedCodes = []int{129, 130, 137, 143}

// isShortage goes by the words, since bubblewrap gives no error number.
func isShortage(u *Unavailable) bool {
	if u.Fix == fixNoNamespaces { // A limit of zero is reported as a lack of space.
		return false
	}
	reason := strings.ToLower(u.Reason)
	shortages := []string{"temporarily unavailable", "allocate memory", "out of memory", "too many open files", "no space left", "enospc"}
	return slices.ContainsFunc(shortages, func(words string) bool { return strings.Contains(reason, words) })
}

const (
	fixInstall      = "install bubblewrap (`apt install bubblewrap`, `dnf install bubblewrap`)"
	fixUnknown      = "check that `bwrap --unshare-all --ro-bind / / true` works for an ordinary user, on Linux 5.14 or later"
	fixNoNamespaces = "user namespaces are off: run `sysctl -w user.max_user_namespaces=15000`"
	fixTemporary    = "the attempt was cut short, or the machine is short of memory, processes or files; try again"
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
		fix = "this bubblewrap is too old: install 0.4.1 or later"
	case refused && read("proc/sys/user/max_user_namespaces") == "0":
		fix = fixNoNamespaces
	case refused && read("proc/sys/kernel/unprivileged_userns_clone") == "0":
		fix = "user namespaces are off: run `sysctl -w kernel.unprivileged_userns_clone=1`"
	case refused && strings.Contains(read("proc/self/status"), "Seccomp:\t2"), says("mount proc"):
		fix = "a seccomp profile or a container forbids namespaces: give Docker `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`; " +
			"in a systemd unit, drop RestrictNamespaces"
	case refused && read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		fix = "AppArmor restricts user namespaces: run `apt install apparmor-profiles`, copy " +
			"/usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, and run `systemctl reload apparmor`. " +
			"That profile is for the system's own /usr/bin/bwrap, so no other may come before it on the PATH"
	}
	return &Unavailable{Reason: said, Fix: fix}
}
