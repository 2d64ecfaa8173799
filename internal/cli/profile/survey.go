package profile

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"behest/internal/kernel/value"
	"behest/internal/server/home"
	"behest/internal/workspace"
	"behest/internal/workspace/repo"
)

// projectData is data/project.yaml, whose comments describe it.
type projectData struct {
	Secrets         []string          `yaml:"secrets"`
	NotSecrets      []string          `yaml:"not_secrets"`
	SecretFolders   []string          `yaml:"secret_folders"`
	ExpectedSecrets []string          `yaml:"expected_secrets"`
	Dependencies    []string          `yaml:"dependencies"`
	TopDependencies []string          `yaml:"top_dependencies"`
	Builds          map[string]string `yaml:"builds"`
}

// findings are what a task says of a project's files. Paths are relative to the project.
type findings struct {
	hide, private []string
	// secrets are the paths that hide stands for.
	secrets []string
	// environments are Python's virtual ones.
	environments []string
	// exposed are secrets that git does not track, and that its history keeps from being hidden.
	exposed []string
}

// surveyor walks a project. Only a folder's name ever keeps it from being searched for secrets, and never a file
// in it or beside it, which an agent could have planted.
type surveyor struct {
	known           projectData
	top, behestHome string
	secretName      names
	// left is how many more entries may be looked at.
	left int

	// secrets holds the likely ones, under the repository that each is in.
	secrets      map[string][]string
	builds       []string
	environments []string
	dependencies []string
}

var errTooLarge = errors.New("the folder is too large to copy")

func survey(ctx context.Context, top, behestHome string) (findings, error) {
	known := builtIn[projectData]("project.yaml")
	s := &surveyor{
		known:      known,
		top:        top,
		behestHome: behestHome,
		secretName: namesOf(known.Secrets),
		left:       workspace.DefaultMaxFiles,
		secrets:    map[string][]string{},
	}
	err := s.walk("", "", nil)
	if errors.Is(err, errTooLarge) {
		// The copy will refuse the folder, and name its largest parts. If it has shrunk by then, these hide no less.
		return findings{hide: slices.Concat(known.Secrets, known.SecretFolders), private: known.Dependencies}, nil
	}
	if err != nil {
		return findings{}, err
	}
	for _, name := range known.ExpectedSecrets {
		if !exists(filepath.Join(top, name)) {
			s.secrets[""] = append(s.secrets[""], name)
		}
	}
	tracked, err := repo.Tracked(ctx, top)
	if err != nil {
		return findings{}, err
	}
	found := findings{private: s.private(tracked), environments: s.environments}
	err = s.hide(ctx, tracked, &found)
	return found, err
}

// walk searches a folder, which lies in a repository and below some manifests.
func (s *surveyor) walk(folder, repository string, manifests []string) error {
	entries, err := os.ReadDir(filepath.Join(s.top, folder))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return nil // The copy cannot have what is in it either.
	}
	if err != nil {
		return err
	}
	s.left -= len(entries)
	if s.left < 0 {
		return errTooLarge
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == ".git":
			repository = folder
		case name == "pyvenv.cfg" && folder != "":
			s.environments = append(s.environments, folder)
		case s.known.Builds[name] != "" && !slices.Contains(manifests, name):
			s.builds = append(s.builds, path.Join(folder, s.known.Builds[name]))
			manifests = append(slices.Clip(manifests), name)
		}
	}
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case s.isSecret(entry):
			s.secrets[repository] = append(s.secrets[repository], path.Join(folder, name))
		case !entry.IsDir() || name == ".git" || name == "site-packages" || filepath.Join(s.top, folder, name) == s.behestHome:
		case slices.Contains(s.known.Dependencies, name):
			s.addDependencies(path.Join(folder, name))
		default:
			if err := s.walk(path.Join(folder, name), repository, manifests); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *surveyor) addDependencies(folder string) {
	s.dependencies = append(s.dependencies, folder)
	if exists(filepath.Join(s.top, folder, "pyvenv.cfg")) {
		s.environments = append(s.environments, folder)
	}
}

func (s *surveyor) isSecret(entry fs.DirEntry) bool {
	name := strings.ToLower(entry.Name())
	if entry.IsDir() {
		return slices.Contains(s.known.SecretFolders, name)
	}
	return s.secretName.match(name) && !namesOf(s.known.NotSecrets).match(name)
}

// hide fills in the secrets that can be hidden, and the untracked ones that cannot, since git holds them as they are.
func (s *surveyor) hide(ctx context.Context, tracked []string, found *findings) error {
	for _, repository := range slices.Sorted(maps.Keys(s.secrets)) {
		secrets, held, err := s.secretsOf(ctx, repository)
		if err != nil {
			return err
		}
		trackedHere := tracked
		if repository != "" && len(held) > 0 {
			trackedHere, err = repo.Tracked(ctx, filepath.Join(s.top, repository))
			if err != nil {
				return err
			}
		}
		for _, secret := range secrets {
			switch inner := strings.TrimPrefix(secret, repository+"/"); {
			case !slices.Contains(held, inner):
				found.hide = append(found.hide, exactly(secret))
				found.secrets = append(found.secrets, secret)
			case !holdsAny(inner, trackedHere):
				found.exposed = append(found.exposed, secret)
			}
		}
	}
	return nil
}

// secretsOf gives a repository's secrets, and those of them that git holds. A folder of which git holds
// something cannot be hidden whole, so each of its files takes its place.
func (s *surveyor) secretsOf(ctx context.Context, repository string) (secrets, held []string, err error) {
	whole := slices.Sorted(slices.Values(s.secrets[repository]))
	held, err = s.heldByGit(ctx, repository, whole)
	if err != nil {
		return nil, nil, err
	}
	for _, secret := range whole {
		if slices.Contains(held, strings.TrimPrefix(secret, repository+"/")) {
			secrets = append(secrets, s.filesAt(secret)...)
		} else {
			secrets = append(secrets, secret)
		}
	}
	if slices.Equal(secrets, whole) {
		return secrets, held, nil
	}
	held, err = s.heldByGit(ctx, repository, secrets)
	return secrets, held, err
}

// filesAt gives the files in a folder, at any depth, or else the path itself. The copy cannot have what cannot be read either.
func (s *surveyor) filesAt(at string) []string {
	info, err := os.Lstat(filepath.Join(s.top, at))
	if err != nil || !info.IsDir() {
		return []string{at}
	}
	entries, _ := os.ReadDir(filepath.Join(s.top, at))
	var files []string
	for _, entry := range entries {
		files = append(files, s.filesAt(path.Join(at, entry.Name()))...)
	}
	return files
}

// heldByGit gives those of some paths that a repository tracks or holds as they are, relative to the repository.
func (s *surveyor) heldByGit(ctx context.Context, repository string, paths []string) ([]string, error) {
	folder := filepath.Join(s.top, repository)
	if !isRepository(folder) {
		return nil, nil
	}
	caches := home.Home(s.behestHome).Path(home.Histories)
	if err := os.MkdirAll(caches, 0o700); err != nil {
		return nil, err
	}
	var inner []string
	for _, secret := range paths {
		inner = append(inner, strings.TrimPrefix(secret, repository+"/"))
	}
	return repo.InHistory(ctx, folder, filepath.Join(caches, value.Digest(folder)), inner)
}

// private gives patterns for the dependency folders. One in which git tracks a file is the project's own work, and comes back.
func (s *surveyor) private(tracked []string) []string {
	trackedNames := map[string]bool{}
	for _, file := range tracked {
		for name := range strings.SplitSeq(file, "/") {
			if slices.Contains(s.known.Dependencies, name) {
				trackedNames[name] = true
			}
		}
	}
	names := slices.DeleteFunc(slices.Clone(s.known.Dependencies), func(name string) bool { return trackedNames[name] })
	var exact []string
	for _, folder := range slices.Concat(s.known.Dependencies, s.known.TopDependencies, s.builds, s.environments, s.dependencies) {
		if !slices.Contains(names, path.Base(folder)) && !holdsAny(folder, tracked) {
			exact = append(exact, exactly(folder))
		}
	}
	slices.Sort(exact)
	return append(names, slices.Compact(exact)...)
}

func holdsAny(folder string, paths []string) bool {
	return slices.ContainsFunc(paths, func(inner string) bool { return within(inner, folder) })
}

// exactly writes a pattern for one path. A character that a task cannot hold becomes the wildcard for one character.
func exactly(relative string) string {
	pattern := "./"
	for _, r := range relative {
		if strings.ContainsRune(`*?[]{}\`, r) {
			pattern += `\`
		}
		pattern += string(plainRune(r))
	}
	return pattern
}

func plainRune(r rune) rune {
	if r == utf8.RuneError || !unicode.IsPrint(r) {
		return '?'
	}
	return r
}

// names matches a file's name against globs. Most are whole names or endings, which are quick to test for every file of a project.
type names struct {
	whole          map[string]bool
	endings, globs []string
}

func namesOf(globs []string) names {
	n := names{whole: map[string]bool{}}
	for _, glob := range globs {
		switch strings.LastIndexByte(glob, '*') {
		case -1:
			n.whole[glob] = true
		case 0:
			n.endings = append(n.endings, glob[1:])
		default:
			n.globs = append(n.globs, glob)
		}
	}
	return n
}

func (n names) match(name string) bool {
	return n.whole[name] ||
		slices.ContainsFunc(n.endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) ||
		slices.ContainsFunc(n.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}
