title: Claude Code
command: [claude]
install: npm install --global @anthropic-ai/claude-code

installations:
  - {roots: [$XDG_DATA_HOME/claude, ~/.local/share/claude], read: [versions]}
  - {roots: [~/.claude/local], read: [claude, node_modules]}

model:
  api: anthropic
  connector: anthropic
  name: claude-opus-5-6
  choices: ["claude-*"]
  key_variable: ANTHROPIC_API_KEY
  url_variable: ANTHROPIC_BASE_URL
  url_suffix: /v1
  fixed:
    env:
      ANTHROPIC_MODEL: "{{.Model}}"
      ANTHROPIC_DEFAULT_HAIKU_MODEL: "{{.Model}}"

env:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"

# Behest asks the person, so Claude Code need not. Its onboarding would connect to its vendor.
# behest_finish would end the run, and so the session, after the first piece of work.
seed:
  .claude.json: |
    {
      "hasCompletedOnboarding": true,
      "hasSeenAutoDefaultNudge": true,
      "customApiKeyResponses": {"approved": ["behest-adds-the-key"], "rejected": []},
      "projects": { {{json .Folder}}: {"hasTrustDialogAccepted": true} },
      "mcpServers": {"behest": {"type": "http", "url": "{{.Bridge}}/mcp"}}
    }
  .claude/settings.json: |
    {
      "permissions": {"defaultMode": "bypassPermissions", "deny": ["mcp__behest__behest_finish"]},
      "skipDangerousModePermissionPrompt": true,
      "skipWebFetchPreflight": true
    }
