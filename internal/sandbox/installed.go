//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// system is what every sandbox sees of the host, where the host has it.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs",
	"/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted", "/etc/ca-certificates/extracted",
}

// settings are what installed programs need beside that, as patterns. This is a list of what is known to be public, since
// many files that everyone may read are not: pip.conf, npmrc, wgetrc and Maven's settings.xml often hold a token.
var settings = []string{
	// The system
	"etc/os-release", "etc/*-release", "etc/debian_version", "etc/localtime", "etc/timezone", "etc/locale.alias", "etc/shells",
	"etc/services", "etc/protocols", "etc/mime.types", "etc/magic", "etc/magic.mime", "etc/ld.so.conf", "etc/ld.so.conf.d",
	// Terminals and editors
	"etc/terminfo", "etc/inputrc", "etc/manpath.config", "etc/man_db.conf", "etc/groff", "etc/vim", "etc/vimrc", "etc/nanorc", "etc/emacs",
	// TLS
	"etc/ssl/openssl.cnf", "etc/ssl/cert.pem", "etc/pki/tls/openssl.cnf", "etc/pki/tls/cert.pem", "etc/pki/java",
	"etc/crypto-policies", "etc/gnutls/config",
	// Languages
	"etc/java", "etc/java-*", "etc/maven/m2.conf", "etc/maven/logging", "etc/python3", "etc/python3.*", "etc/perl", "etc/php",
	"etc/php.ini", "etc/php.d", "etc/R", "etc/mono", "etc/dotnet", "etc/clang", "var/lib/gems", "var/lib/ghc",
	// Documents and pictures
	"etc/fonts", "var/cache/fontconfig", "etc/texmf", "etc/texlive", "var/lib/texmf", "var/lib/tex-common", "etc/papersize",
	"etc/ghostscript", "var/lib/ghostscript", "etc/ImageMagick-*", "etc/libreoffice", "etc/matplotlibrc", "etc/xml", "etc/sgml",
}

// commandFolders are searched for links into /opt.
var commandFolders = []string{"usr/local/bin", "usr/local/sbin", "usr/bin", "etc/alternatives"}

// secretFiles are where tools keep tokens, under a folder that they are installed in or under one of the settings.
var secretFiles = []string{
	".env", ".netrc", ".npmrc", "etc/npmrc", "pip.conf", "etc/pip.conf", ".condarc", "condarc",
	"management/jmxremote.password", "conf/management/jmxremote.password", "Renviron.site",
}

// installed is what the host has of all this.
type installed struct {
	folders []string
	links   map[string]string
	copies  map[string][]byte
	// replaced are files inside the folders, or inside those of the system, with what is shown in their place.
	replaced map[string][]byte
}

// showInstalled leaves alone all that the view has already, so that a grant decides where there is one.
func (v view) showInstalled(host installed, hide []string) {
	granted := slices.DeleteFunc(v.paths(), func(path string) bool { return v.mounts[path].access == readSystem })
	hidden := realPaths(hide)
	isFree := func(path string) bool {
		holds := func(outer string) bool { return within(path, outer) }
		return !slices.ContainsFunc(granted, holds) && !slices.ContainsFunc(hidden, holds)
	}
	for _, folder := range host.folders {
		if _, shown := v.around(folder); !shown && isFree(folder) {
			v.mounts[folder] = mount{access: readSystem, source: folder}
		}
	}
	for name, target := range host.links {
		// A mount point under the link would be made through it.
		holdsGrant := slices.ContainsFunc(granted, func(path string) bool { return within(path, name) })
		if isFree(name) && !holdsGrant {
			v.links[name] = cmp.Or(v.links[name], target)
		}
	}
	for path, content := range host.copies {
		if _, linked := v.links[path]; !linked && isFree(path) {
			v.copies[path] = content
		}
	}
	for path, content := range host.replaced {
		if _, shown := v.around(path); shown && isFree(path) {
			v.mounts[path] = mount{access: replaced, content: content}
		}
	}
}

// installedAt looks at the host whose root folder is given.
func installedAt(root string) installed {
	host := installed{links: map[string]string{}, copies: map[string][]byte{}, replaced: map[string][]byte{}}
	for _, pattern := range settings {
		names, _ := filepath.Glob(filepath.Join(root, pattern)) // The patterns are well formed.
		for _, name := range names {
			host.add(name)
		}
	}
	if content, public := readPublic(filepath.Join(root, "etc/gitconfig")); public {
		host.copies[filepath.Join(root, "etc/gitconfig")] = publicGitConfig(content)
	}
	for _, command := range commandsInOpt(root) {
		host.addPackages(filepath.Join(root, "opt"), command)
	}
	for _, folder := range append([]string{filepath.Join(root, "usr"), filepath.Join(root, "usr/local")}, host.folders...) {
		host.replaceSecrets(folder)
	}
	return host
}

// add shows a link as a link, so that it leads only to what is shown in its own right.
func (host *installed) add(name string) {
	if target, err := os.Readlink(name); err == nil {
		host.links[name] = target
		return
	}
	if content, public := readPublic(name); public {
		host.copies[name] = content
		return
	}
	host.addFolder(name)
}

// addPackages shows each folder of opt that a command's links lead through.
func (host *installed) addPackages(opt, command string) {
	p, err := locate(command)
	if err != nil || p.info == nil {
		return
	}
	for _, path := range append(p.links, p.target) {
		rest, inside := strings.CutPrefix(path, opt+"/")
		name, _, _ := strings.Cut(rest, "/")
		if folder := filepath.Join(opt, name); inside && isFolder(folder) {
			host.add(folder)
		}
	}
}

// addFolder passes over a folder that is closed to others. It also passes over one of an ordinary account's own,
// in which that account's sandbox could read what others cannot.
func (host *installed) addFolder(path string) {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() || info.Mode()&0o005 != 0o005 || slices.Contains(host.folders, path) {
		return
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != childUser(Enclosed).uid {
		host.folders = append(host.folders, path)
	}
}

// replaceSecrets shows files that may hold a token as their programs' defaults, since some fail at one that cannot be read.
func (host *installed) replaceSecrets(folder string) {
	replace := func(name string, content []byte) {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err != nil {
			return
		}
		if p, err := locate(path); err == nil && p.info != nil && p.info.Mode().IsRegular() {
			host.replaced[p.target] = content
		}
	}
	for _, name := range secretFiles {
		replace(name, nil)
	}
	replace("conf/settings.xml", []byte("<settings/>\n"))
	config, _ := readPublic(filepath.Join(folder, "etc/gitconfig"))
	replace("etc/gitconfig", publicGitConfig(config))
}

// readPublic reads a file that every account may read. Root's sandboxes, and this account's groups, get no more than that.
func readPublic(name string) (content []byte, public bool) {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 {
		return nil, false
	}
	content, err = os.ReadFile(name)
	return content, err == nil
}

// A commandScan is what a folder of commands held when it had that time of change.
type commandScan struct {
	changed time.Time
	inOpt   []string
}

var commandScans sync.Map // From a folder to its commandScan.

// commandsInOpt gives the commands that are links into opt. A folder is read again only once it has changed.
func commandsInOpt(root string) []string {
	var all []string
	for _, name := range commandFolders {
		folder := filepath.Join(root, name)
		info, err := os.Stat(folder)
		if err != nil {
			continue
		}
		known, _ := commandScans.Load(folder)
		scan, _ := known.(commandScan)
		if !scan.changed.Equal(info.ModTime()) {
			scan = commandScan{changed: info.ModTime(), inOpt: linksInto(filepath.Join(root, "opt"), folder)}
			commandScans.Store(folder, scan)
		}
		all = append(all, scan.inOpt...)
	}
	return all
}

func linksInto(opt, folder string) []string {
	entries, _ := os.ReadDir(folder) // One that cannot be read holds no command of this account's.
	var found []string
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(folder, entry.Name())
		target, _ := os.Readlink(link)
		if !filepath.IsAbs(target) {
			target = filepath.Join(folder, target)
		}
		if within(target, opt) {
			found = append(found, link)
		}
	}
	return found
}
