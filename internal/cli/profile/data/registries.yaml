# Where tools are told of their registries. The first variable or file that names one counts, and `match` finds it in a file.
# `env` or `seed` tells the same tool in the sandbox.
- name: npm's registry
  variables: [npm_config_registry, NPM_CONFIG_REGISTRY]
  files: [$NPM_CONFIG_USERCONFIG, ~/.npmrc, "@node/../../etc/npmrc", /etc/npmrc]
  match: '(?m)^\s*registry\s*=(.+)$'
  env: npm_config_registry

- name: pip's index
  variables: [PIP_INDEX_URL]
  files: &pip [$PIP_CONFIG_FILE, $XDG_CONFIG_HOME/pip/pip.conf, ~/.config/pip/pip.conf, ~/.pip/pip.conf, /etc/pip.conf]
  match: '(?m)^index[-_]url\s*[=:](.+)$'
  env: PIP_INDEX_URL
- name: pip's extra index
  variables: [PIP_EXTRA_INDEX_URL]
  files: *pip
  match: '(?m)^extra[-_]index[-_]url\s*[=:](.*(?:\n[ \t]+\S.*)*)'
  env: PIP_EXTRA_INDEX_URL

- name: uv's index
  variables: [UV_DEFAULT_INDEX, UV_INDEX_URL]
  files: [$UV_CONFIG_FILE, $XDG_CONFIG_HOME/uv/uv.toml, ~/.config/uv/uv.toml, /etc/uv/uv.toml]
  match: '(?m)^(?:index-url\s*=\s*"([^"]+)"|url\s*=\s*"([^"]+)"[^\[]*?^default\s*=\s*true|default\s*=\s*true[^\[]*?^url\s*=\s*"([^"]+)")'
  env: UV_DEFAULT_INDEX

- name: Go's proxy
  variables: [GOPROXY]
  files: [$GOENV, $XDG_CONFIG_HOME/go/env, ~/.config/go/env]
  match: '(?m)^GOPROXY=(.+)$'
  env: GOPROXY

- name: Cargo's mirror
  files: [$CARGO_HOME/config.toml, ~/.cargo/config.toml, ~/.cargo/config]
  match: '(?m)^registry\s*=\s*"([^"]+)"'
  seed:
    .cargo/config.toml: |
      source.crates-io.replace-with = "mirror"
      source.mirror.registry = {{json .URL}}
