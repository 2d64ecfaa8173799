//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"behest/internal/cli/profile"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/server/home"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	unlinked = regexp.MustCompile(`[^a-z0-9_ -]`)
)

// eachPage runs a subtest for the README and for each page of the manual.
func eachPage(t *testing.T, test func(t *testing.T, page string)) {
	t.Parallel()
	pages, _ := filepath.Glob("../docs/*.md")
	if len(pages) == 0 {
		t.Fatal("docs has no pages")
	}
	for _, page := range append(pages, "../README.md") {
		t.Run(filepath.Base(page), func(t *testing.T) { test(t, page) })
	}
}

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A task is checked under the last behest.yaml above it on its page. An example
// of an MCP server with a url must name no operation, or loading would dial it.
func TestDocsExamplesLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, page string) {
		d := newDesk(t)
		for _, block := range fenced.FindAllStringSubmatch(readPage(t, page), -1) {
			switch text, name := block[2], fileName.FindStringSubmatch(block[2]); {
			case block[1] != "yaml":
			case name == nil:
				t.Errorf("this example must begin with a comment that names its file:\n%s", text)
			case name[1] == home.Config && strings.Contains(text, "\ndatabase: postgres"):
				// A server would dial its database, and take its addresses.
				_, err := config.Load(source.File{Path: d.home.Path(home.Config), Text: []byte(text)}, d.dir)
				d.must(err)
			case filepath.Dir(name[1]) == home.Profiles:
				d.write("agent.yaml", text)
				_, err := profile.Load(d.dir, "agent")
				d.must(err)
			case name[1] == home.Config:
				d.must(d.home.Write(home.Config, anyPort+text))
				d.behest("ops", "files")
			default:
				d.write(name[1], text)
				d.want(d.behest("check", name[1]), "ok", "true")
			}
		}
	})
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (all []string) {
	for _, title := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		all = append(all, strings.ReplaceAll(unlinked.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return all
}

func TestDocsLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, page string) {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(readPage(t, page), ""), -1) {
			path, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if strings.Contains(path, "://") {
				continue
			} else if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", match[1], err)
			} else if anchor != "" && !slices.Contains(anchors(readPage(t, target)), anchor) {
				t.Errorf("%s: there is no such heading", match[1])
			}
		}
	})
}
