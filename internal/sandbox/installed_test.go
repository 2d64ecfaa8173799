//go:build linux && (amd64 || arm64)

package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// madeUpHost gives a root folder whose files everyone may read.
func madeUpHost(t *testing.T) string {
	root := folder(t, "etc/mime.types", "etc/services", "etc/pip.conf", "etc/npmrc", "etc/maven/settings.xml", "etc/fonts/fonts.conf",
		"etc/localtime -> /usr/share/zoneinfo/UTC", "usr/local/etc/npmrc", "usr/local/bin/tool -> ../../../opt/tool/bin/tool",
		"opt/tool -> tool-1", "opt/tool-1/bin/tool", "opt/tool-1/.env", "opt/unlinked/bin/other")
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		return os.Chmod(path, 0o755)
	}))
	check(t, os.Chmod(root+"/etc/services", 0o640))
	return root
}

func TestOnlyPublicSettingsAndLinkedPackagesAreFound(t *testing.T) {
	root := madeUpHost(t)
	host := installedAt(root)
	list := func(paths []string) string {
		return strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(paths)), " "), root, "")
	}
	folders, replaced := "/etc/fonts /opt/tool-1", "/opt/tool-1/.env /usr/local/etc/npmrc"
	if os.Geteuid() != 0 { // They are this account's own.
		folders, replaced = "", "/usr/local/etc/npmrc"
	}
	for name, c := range map[string]struct{ got, want string }{
		"folders":  {list(host.folders), folders},
		"links":    {list(slices.Collect(maps.Keys(host.links))), "/etc/localtime /opt/tool"},
		"copies":   {list(slices.Collect(maps.Keys(host.copies))), "/etc/mime.types"},
		"replaced": {list(slices.Collect(maps.Keys(host.replaced))), replaced},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", name, c.got, c.want)
		}
	}
}

func TestAGrantOrAHiddenPathComesBeforeWhatIsInstalled(t *testing.T) {
	v := view{mounts: map[string]mount{"/opt/mine": {access: write}}, links: map[string]string{}, copies: map[string][]byte{}}
	v.showInstalled(installed{
		folders:  []string{"/opt/mine", "/opt/home", "/opt/tool"},
		replaced: map[string][]byte{"/opt/mine/.env": nil, "/opt/tool/.env": nil},
	}, []string{"/opt/home"})
	if got := strings.Join(v.paths(), " "); got != "/opt/mine /opt/tool /opt/tool/.env" || v.mounts["/opt/mine"].access != write {
		t.Errorf("got %v", v.mounts)
	}
}

const gitConfigWithSecrets = `[core]
	autocrlf = input
	sshCommand = sshpass -p SECRET ssh
	# token = SECRET
	editor = vi \
	SECRET
[http]
	extraHeader = SECRET \
[core]
	more = SECRET
[url "https://SECRET@example.com/"]
	insteadOf = https://example.com/
[core][http]
	extraHeader = SECRET
[filter "lfs"]
	clean = git-lfs clean -- %f
	required
`

func TestGitsSettingsLoseTheirCredentials(t *testing.T) {
	const want = "[core]\nautocrlf = input\n[filter \"lfs\"]\nclean = git-lfs clean -- %f\nrequired\n"
	if got := string(publicGitConfig([]byte(gitConfigWithSecrets))); got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzPublicGitConfig(f *testing.F) {
	f.Add(gitConfigWithSecrets)
	f.Fuzz(func(t *testing.T, config string) {
		public := string(publicGitConfig([]byte(config)))
		if again := string(publicGitConfig([]byte(public))); again != public || strings.Contains(public, "://") {
			t.Errorf("%q gives %q, and then %q", config, public, again)
		}
	})
}
