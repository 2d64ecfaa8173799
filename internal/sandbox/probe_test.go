package sandbox

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestNamespacesThatAreOffAreNoShortage(t *testing.T) {
	const said = "bwrap: Creating new namespace failed: nesting depth exceeded (ENOSPC)"
	for limit, want := range map[string]bool{"0": false, "15000": true} {
		u := diagnose(said, fstest.MapFS{"proc/sys/user/max_user_namespaces": {Data: []byte(limit)}})
		if got := isShortage(u); got != want {
			t.Errorf("under a limit of %s, isShortage gives %t", limit, got)
		}
	}
}

func TestDiagnosisNamesTheFix(t *testing.T) {
	const (
		refused  = "bwrap: No permissions to create new namespace"
		appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	)
	for _, c := range []struct{ said, file, holds, want string }{
		{"bwrap: Unknown option --json-status-fd", appArmor, "1", "too old"},
		{"bwrap: Creating new namespace failed: nesting depth exceeded (ENOSPC)", "proc/sys/user/max_user_namespaces", "0", "max_user_namespaces="},
		{refused, "proc/sys/kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{refused, "proc/self/status", "NoNewPrivs:\t0\nSeccomp:\t2", "seccomp=unconfined"},
		{"bwrap: Can't mount proc on /newroot/proc: Operation not permitted", appArmor, "0", "systempaths=unconfined"},
		{"bwrap: setting up uid map: Permission denied", appArmor, "1", "bwrap-userns-restrict"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", appArmor, "1", "bwrap-userns-restrict"},
		{refused, appArmor, "0", fixUnknown},
		{"bwrap: Out of memory", appArmor, "1", fixUnknown},
	} {
		got := diagnose(c.said+"\n", fstest.MapFS{c.file: {Data: []byte(c.holds + "\n")}})
		if got.Reason != c.said || !strings.Contains(got.Fix, c.want) {
			t.Errorf("%q with %s = %q: got %v, want %q", c.said, c.file, c.holds, got, c.want)
		}
	}
}
