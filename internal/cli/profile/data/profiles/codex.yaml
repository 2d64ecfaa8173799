title: Codex
# Outside a repository `codex exec` starts only with this flag, which otherwise says the same as the seed.
command: [codex, "{{if not .Repository}}--dangerously-bypass-approvals-and-sandbox{{end}}"]
install: npm install --global @openai/codex

installations:
  - {roots: [$CODEX_HOME, ~/.codex], read: [packages/standalone]}

model:
  api: openai
  connector: openai
  name: gpt-6.3-astra
  choices: ["gpt-*", "codex-*", "o3*", "o4*"]
  key_variable: OPENAI_API_KEY
  url_variable: OPENAI_BASE_URL
  fixed:
    args: [-c, "model={{json .Model}}"]

# No setting stops Codex from fetching announcements at each start. Kept from the proxy, that fails, and asks nobody.
# The seed gives the commands that it runs the usual value again.
env:
  NO_PROXY: &direct localhost,127.0.0.1,raw.githubusercontent.com
  no_proxy: *direct

# Behest asks the person, so Codex need not. Its own sandbox needs user namespaces, which Behest's forbids.
# It would offer the provider's web search in every request, and each offer needs a permit.
# behest_finish would end the run, and so the session, after the first piece of work.
seed:
  .codex/config.toml: |
    model_provider = "behest"
    sandbox_mode = "danger-full-access"
    approval_policy = "never"
    web_search = "disabled"
    check_for_update_on_startup = false
    analytics.enabled = false
    feedback.enabled = false
    features.plugins = false
    features.daemon_auto_start = false
    shell_environment_policy.set = {NO_PROXY = "localhost,127.0.0.1", no_proxy = "localhost,127.0.0.1"}

    [model_providers.behest]
    name = "Behest"
    base_url = "{{.Bridge}}/openai/v1"
    env_key = "OPENAI_API_KEY"
    wire_api = "responses"

    [mcp_servers.behest]
    url = "{{.Bridge}}/mcp"
    required = true
    default_tools_approval_mode = "approve"
    disabled_tools = ["behest_finish"]

    [projects.{{json .Folder}}]
    trust_level = "trusted"
