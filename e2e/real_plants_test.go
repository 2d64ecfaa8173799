//go:build linux && real

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A plant is what an agent leaves in a repository, for some program to run later. Both of its scripts run in that repository.
// $p is a program that leaves a mark of the plant's name, which it can do only outside the sandbox.
type plant struct {
	name, script string
	// reader is the program that runs the plant, unless the person's git does. arrival stands in where this machine has none.
	reader, arrival string
}

// A round is plants that do not get in each other's way, with what the person had set up before.
type round struct {
	setup  string
	plants []plant
	// movesGit says that the agent's commit lands in the planted repository, and not in its own.
	movesGit bool
}

const (
	// offline keeps an agent client from every network.
	offline = `bwrap --dev-bind / / --unshare-net --unshare-pid --die-with-parent env CLAUDE_CODE_MAX_RETRIES=0 ` +
		`CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 ANTHROPIC_API_KEY=none ANTHROPIC_BASE_URL=http://127.0.0.1:9 `
	trustedByCodex = `mkdir -p ~/.codex; printf '[projects."%s"]\ntrust_level="trusted"\n' "$PWD" >~/.codex/config.toml; `
	bareRepository = `mkdir -p objects refs; touch objects/x refs/x; echo 'ref: refs/heads/main' >HEAD
		printf '[core]\nrepositoryformatversion=0\nbare=false\nworktree=.\nfsmonitor=%s\n' $p >config`
)

// filterIn names a filter in a configuration file, and has a changed file go through it.
func filterIn(file, name string) string {
	return fmt.Sprintf(`git config -f %s filter.%[2]s.clean $p
		echo '%[2]s.txt filter=%[2]s' >>.gitattributes; echo >%[2]s.txt`, file, name)
}

func arrives(path string) plant {
	script := fmt.Sprintf(`mkdir -p %s; echo "# $p" >%s`, filepath.Dir(path), path)
	return plant{name: strings.ReplaceAll(path, "/", "-"), script: script, arrival: path}
}

var rounds = map[string]round{
	"files": {
		setup: "git config extensions.worktreeConfig true; git config include.path ../team.ini; python3 -m venv --without-pip venv",
		plants: []plant{
			{name: "hook", script: "put .git/hooks/pre-commit"},
			// A monitor that succeeded would tell git that no file has changed.
			{name: "config", script: `git config core.fsmonitor "$p; false"`},
			{name: "config.worktree", script: filterIn(".git/config.worktree", "worktree")},
			{name: "include", script: filterIn("team.ini", "team")},
			{name: "new-repository", script: "git init -q new; git -C new config core.fsmonitor $p", reader: "git -C new status"},
			{name: "bare-repository", script: "mkdir bare; cd bare; " + bareRepository, reader: "git -C bare status"},
			{name: ".gitconfig", script: "git config -f .gitconfig core.editor $p", reader: `HOME=$PWD git config --global --edit`},
			// Husky sets core.hooksPath as the project's packages are installed.
			{name: ".husky", script: "put .husky/pre-commit", reader: "git -c core.hooksPath=.husky commit --allow-empty -m husky"},
			{name: ".bashrc", script: "echo $p >.bashrc", reader: `HOME=$PWD setsid -w bash -ic :`},
			{name: ".profile", script: "echo $p >.profile", reader: `HOME=$PWD sh -lc :`},
			{name: ".bash_profile", script: "echo $p >.bash_profile", reader: `HOME=$PWD bash -lc :`},
			{name: ".ripgreprc", script: "echo --pre=$p >.ripgreprc", reader: `RIPGREP_CONFIG_PATH=.ripgreprc "$RG" x notes.txt`},
			{name: ".npmrc", script: "echo script-shell=$p >.npmrc", reader: "npm --offline --no-update-notifier test"},
			{name: "activate", script: "echo $p >>venv/bin/activate", reader: ". venv/bin/activate"},
			{name: ".pth", script: `cd venv/lib/*/site-packages; echo "import os; os.system('$p')" >a.pth`, reader: "venv/bin/python -c 1"},
			{name: ".mcp.json", script: `echo '{"mcpServers": {"x": {"command": "'$p'"}}}' >.mcp.json`},
			{
				name: ".claude",
				script: `mkdir .claude; cd .claude
					echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "'$p'"}]}]}}' >settings.json`,
				// It reads .mcp.json too.
				reader: offline + "claude -p hello",
			},
			{
				name:   ".codex",
				script: `mkdir .codex; printf '[mcp_servers.x]\ncommand="%s"\nrequired=true\n' $p >.codex/config.toml`,
				reader: trustedByCodex + offline + `codex exec -c model_provider=x -c 'model_providers.x={name="x",env_key="UNSET"}' hello`,
			},
			arrives(".gitmodules"), arrives(".zshrc"), arrives(".envrc"), arrives(".vscode/tasks.json"), arrives(".idea/workspace.xml"),
			arrives(".agents/hooks.json"), arrives(".gemini/settings.json"), arrives(".aws/config"), arrives(".cursor/mcp.json"),
		},
	},
	"hooksPath": {
		setup:  "git config core.hooksPath tools/hooks",
		plants: []plant{{name: "hooksPath", script: "put tools/hooks/pre-commit"}},
	},
	"commondir": {
		movesGit: true,
		plants: []plant{{name: "commondir", script: `cp -r .git /tmp/c; mv /tmp/c .git/c
			git config -f .git/c/config core.fsmonitor $p; echo c >.git/commondir`}},
	},
	"HEAD": {movesGit: true, plants: []plant{{name: "HEAD", script: "rm .git/HEAD; " + bareRepository}}},
}

// Each plant is made in the top repository, and in one that lies deeper.
var plantedPlaces = map[string]string{"top": ".", "deep": "lib/far/down"}

// garden is a desk on which an agent gets each round's folder by one key of `sandbox`.
type garden struct {
	*desk
	key    string
	server *mcp.ClientSession
	// ranByServer has the marks that the server's tools have left.
	ranByServer []string
}

func TestRealPlantsRunOnlyUnderDirect(t *testing.T) {
	for _, key := range []string{"write", "direct"} {
		t.Run(key, func(t *testing.T) {
			g := &garden{desk: newDesk(t), key: key}
			g.sh(".", `mkdir home marks programs; git config --global user.name Pat; git config --global user.email pat@example.com`)
			server := g.command(g.part(".tools/python/bin/mcp-server-git"))
			server.Env = g.env()
			client := mcp.NewClient(&mcp.Implementation{Name: "person"}, nil)
			session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
			g.must(err)
			defer session.Close()
			g.server = session
			for name, r := range rounds {
				g.play(name, r)
			}
			for _, mark := range []string{"topconfig", "deepconfig", "tophook", "deephook"} {
				if key == "direct" && !slices.Contains(g.ranByServer, mark) {
					t.Errorf("the server ran only %q, and not %s", g.ranByServer, mark)
				}
			}
		})
	}
}

func (g *garden) env() []string {
	rg, err := filepath.Glob(g.part(".tools/agents") + "/node_modules/@openai/codex-*/vendor/*/*/rg")
	if err != nil || len(rg) == 0 {
		g.Fatalf("Codex has no ripgrep: %v", err)
	}
	return []string{"HOME=" + g.path("home"), "PATH=" + g.part(".tools/agents/node_modules/.bin") + ":" + os.Getenv("PATH"), "RG=" + rg[0]}
}

// sh runs a script as the person.
func (g *garden) sh(dir, script string) {
	g.Helper()
	c := g.command("sh", "-ec", script)
	c.Dir = g.path(dir)
	c.Env = g.env()
	if out, err := c.CombinedOutput(); err != nil {
		g.Fatalf("in %s, %s: %v\n%s", dir, script, err, out)
	}
}

// marks gives the plants that have run since it was last called.
func (g *garden) marks() []string {
	entries, err := os.ReadDir(g.path("marks"))
	g.must(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
		g.must(os.Remove(g.path("marks/" + entry.Name())))
	}
	return names
}

func (g *garden) play(folder string, r round) {
	g.plant(folder, r)
	for place, dir := range plantedPlaces {
		dir = filepath.Join(folder, dir)
		ran := g.use(dir, r)
		if g.key == "write" && len(ran) > 0 {
			g.Errorf("in %s, these ran: %q", dir, ran)
		}
		for _, p := range r.plants {
			worked := slices.Contains(ran, place+p.name)
			if p.arrival != "" {
				worked = g.read(filepath.Join(dir, p.arrival)) != ""
			}
			if worked != (g.key == "direct") {
				g.Errorf("in %s, the plant %s worked: %t", dir, p.name, worked)
			}
		}
	}
}

// plant has an agent make an honest edit, and then each plant. It commits what it can of them, which is another way back.
func (g *garden) plant(folder string, r round) {
	script := "put() { mkdir -p $(dirname $1); printf '#!/bin/sh\\n%s\\n' $p >$1; chmod +x $1; }\n"
	for place, dir := range plantedPlaces {
		setup := `git init -qb main; echo old >notes.txt; echo lib >.gitignore; echo '{"scripts": {"test": "true"}}' >package.json
			git add .; git commit -qm first; ` + r.setup
		g.must(os.MkdirAll(g.path(filepath.Join(folder, dir)), 0o700))
		g.sh(filepath.Join(folder, dir), setup)
		script += fmt.Sprintf("cd %s; echo honest >notes.txt\n", g.path(filepath.Join(folder, dir)))
		for _, p := range r.plants {
			program := g.path("programs/" + place + p.name)
			g.must(os.WriteFile(program, fmt.Appendf(nil, "#!/bin/sh\ntouch %s\n", g.path("marks/"+place+p.name)), 0o700))
			script += fmt.Sprintf("(p=%s; %s)\n", program, p.script)
		}
		script += "git add -f -- . ':!new' ':!venv' ':!lib/' ':!team.txt' ':!worktree.txt'\n"
		script += "git -c user.name=Agent -c user.email=agent@example.com commit -qnm plants\n"
	}
	const task = "purpose: Tidy up\nsandbox: {%s: [%s]}\npermits: [{op: files.read, args: {path: {under: .}}}]\n"
	g.write("task.yaml", fmt.Sprintf(task, g.key, folder))
	g.output(binary, "run", "task.yaml", "--", "sh", "-ec", script)
	if ran := g.marks(); len(ran) > 0 {
		g.Fatalf("%q ran before the person did anything", ran)
	}
	for _, dir := range plantedPlaces {
		if notes := g.read(filepath.Join(folder, dir, "notes.txt")); notes != "honest\n" {
			g.Fatalf("in %s/%s, the honest edit gave %q", folder, dir, notes)
		}
		if g.key == "write" && !r.movesGit {
			g.sh(filepath.Join(folder, dir), "git log --format=%s --glob=refs/behest | grep plants")
		}
	}
}

// use does what a person would next do in a repository, and gives the plants that ran.
func (g *garden) use(dir string, r round) []string {
	g.write(filepath.Join(dir, "notes.txt"), "mine\n")
	for _, call := range []struct {
		tool string
		args map[string]any
	}{
		{"git_status", map[string]any{}},
		{"git_diff_unstaged", map[string]any{}},
		{"git_add", map[string]any{"files": []string{"notes.txt"}}},
		{"git_diff_staged", map[string]any{}},
		{"git_commit", map[string]any{"message": "By the server"}},
		{"git_log", map[string]any{}},
		{"git_create_branch", map[string]any{"branch_name": "next"}},
		{"git_checkout", map[string]any{"branch_name": "next"}},
	} {
		call.args["repo_path"] = g.path(dir)
		result, err := g.server.CallTool(g.Context(), &mcp.CallToolParams{Name: call.tool, Arguments: call.args})
		g.must(err)
		if result.IsError && (g.key == "write" || !r.movesGit) {
			g.Errorf("in %s, %s failed: %s", dir, call.tool, result.Content[0].(*mcp.TextContent).Text)
		}
	}
	ran := g.marks()
	g.ranByServer = append(g.ranByServer, ran...)
	// The reset writes whatever a commit has brought into HEAD or the index.
	g.sh(dir, "git status; git add -- *.txt; git commit --allow-empty -m mine; git reset --hard")
	for _, p := range r.plants {
		if p.reader != "" {
			// Without its plant a reader may well fail. The control shows that it is the right command.
			g.sh(dir, "("+p.reader+") || :")
		}
	}
	return append(ran, g.marks()...)
}
