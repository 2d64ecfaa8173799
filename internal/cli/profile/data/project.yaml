# Names of files that are likely to hold a secret. Each one is hidden, unless git tracks it or holds it as it is.
secrets: [
  .env, ".env.*", "*.env", .envrc, .dev.vars, .flaskenv,
  "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.ppk", id_rsa, id_dsa, id_ecdsa, id_ed25519,
  .npmrc, .yarnrc.yml, .pypirc, pip.conf, .netrc, .pgpass, .git-credentials, .htpasswd, .vault-token, .vault_pass, kubeconfig,
  "*.tfstate", "*.tfstate.backup", "*.tfvars", "*.tfvars.json", local.settings.json, mise.local.toml, .mise.local.toml,
  .secrets, .credentials, secrets.json, secrets.yaml, secrets.yml, secrets.toml, credentials.json, .credentials.json, credentials.toml,
  "service-account*.json", "client_secret*.json", settings.local.json, .mcp.json,
]
not_secrets: ["*example*", "*sample*", "*template*", "*.dist"]
# Folders that are hidden whole, or file by file if git holds something in one.
secret_folders: [.ssh, .aws, .gnupg, .kube, .docker, .secrets]
# These are hidden at the top even while they do not exist, since the person may write one as the agent works.
expected_secrets: [.env, .env.local]

# Folders of dependencies and caches, at any depth. They are private unless git tracks something in one.
dependencies: [node_modules, .venv, __pycache__, .pytest_cache, .mypy_cache, .ruff_cache, .tox, .nox, .gradle, .next, .turbo]
# The same, at the top only.
top_dependencies: [venv]
# The folder that a build makes beside its outermost manifest.
builds: {Cargo.toml: target, pom.xml: target}
