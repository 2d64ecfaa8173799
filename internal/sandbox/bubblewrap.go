//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// A bwrap is the machine's bubblewrap, and which of the newer flags it has. Distributions add flags to old
// versions, so its help decides. A sandbox is confined alike with each of them and without.
type bwrap struct {
	path string
	// Without --size, a [finish] gives the scratch folders theirs.
	size bool
	// Without --perms, a finish makes the Files executable.
	perms bool
	// Without --disable-userns, the seccomp filter alone refuses new user namespaces.
	disableUserns bool
}

// A build tells a program from one that has replaced it.
type build struct {
	path     string
	size     int64
	modified time.Time
}

var knownBuilds sync.Map // From a build to its bwrap.

func findBwrap(ctx context.Context) (bwrap, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return bwrap{}, &Unavailable{Reason: "bubblewrap (bwrap) is not on the PATH", Fix: fixInstall}
	}
	info, err := os.Stat(path)
	if err != nil {
		return bwrap{}, &Unavailable{Reason: err.Error(), Fix: fixInstall}
	}
	key := build{path: path, size: info.Size(), modified: info.ModTime()}
	if known, ok := knownBuilds.Load(key); ok {
		return known.(bwrap), nil
	}
	ask := exec.CommandContext(ctx, path, "--help")
	ask.Env = []string{}
	ask.WaitDelay = time.Second
	help, err := ask.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return bwrap{}, diagnose(string(help), os.DirFS("/"))
	}
	if err != nil {
		return bwrap{}, &Unavailable{Reason: err.Error(), Fix: fixInstall}
	}
	found := readHelp(path, string(help))
	knownBuilds.Store(key, found)
	return found, nil
}

// readHelp takes a flag only from the start of a line, since the words about one may name another.
func readHelp(path, help string) bwrap {
	var flags []string
	for line := range strings.Lines(help) {
		flag, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		flags = append(flags, flag)
	}
	return bwrap{
		path:          path,
		size:          slices.Contains(flags, "--size"),
		perms:         slices.Contains(flags, "--perms"),
		disableUserns: slices.Contains(flags, "--disable-userns"),
	}
}
