# The type toolchain describes the keys of these.
toolchains:
  # pyenv.d is left out, since its hook would fail each `pip install` by trying to write to shims.
  - roots: [$PYENV_ROOT, "@pyenv/../..", ~/.pyenv]
    marker: shims
    read: [bin, libexec, shims, version, versions, "plugins/*/{bin,etc,libexec,shims}"]
    prefixes: ["versions/*", "versions/*/envs/*"]
    env: {PYENV_ROOT: "{{.Root}}"}
    pass: [PYENV_VERSION]

  - programs: [uv, uvx]
  - roots: [$UV_PYTHON_INSTALL_DIR, $XDG_DATA_HOME/uv/python, ~/.local/share/uv/python]
    marker: "*/bin/python3"
    read: [.]
    prefixes: ["*"]
    env: {UV_PYTHON_INSTALL_DIR: "{{.Root}}"}
  - roots: [$UV_TOOL_DIR, $XDG_DATA_HOME/uv/tools, ~/.local/share/uv/tools, $PIPX_HOME/venvs, ~/.local/share/pipx/venvs, ~/.local/pipx/venvs]
    read: ["*/{bin,lib,pyvenv.cfg}"]

  - programs: [micromamba]
    roots: [$CONDA_PREFIX, $CONDA_EXE/../.., "@conda/../..", "@python3/../.."]
    marker: conda-meta
    read: [bin, condabin, include, lib, libexec, share, ssl/cacert.pem, "*-conda-linux-gnu"]
    pass: [CONDA_PREFIX, CONDA_DEFAULT_ENV]

  # An active virtual environment outside the project. One inside it is in the copy.
  - roots: [$VIRTUAL_ENV]
    marker: pyvenv.cfg
    read: [bin, include, lib, lib64, share, pyvenv.cfg]
  - programs: [python3, python]
    roots: ["@python3/../..", "@python/../..", $VIRTUAL_ENV/bin/python/../..]
    marker: "lib*/python3*/os.py"
    read: [bin, lib, lib64, "include/python3*", "lib/python3*", "lib/libpython3*"]
    pass: [VIRTUAL_ENV]

  - roots: [$NVM_DIR, ~/.nvm, $XDG_CONFIG_HOME/nvm, ~/.config/nvm]
    marker: versions/node
    read: [nvm.sh, nvm-exec, alias, "versions/node/*/{bin,include,lib}"]
    prefixes: ["versions/node/*"]
    env: {NVM_DIR: "{{.Root}}"}
  - programs: [node, bun, deno]
    roots: ["@node/../.."]
    marker: include/node
    read: [bin, include/node, lib/node_modules]
  # The prefix of npm's global packages, where that is not Node's own.
  - roots: ["@../"]
    marker: lib/node_modules
    read: [lib/node_modules]

  - programs: [mise]
    roots: [$MISE_DATA_DIR, $XDG_DATA_HOME/mise, ~/.local/share/mise]
    marker: installs
    read: [installs, shims]
    prefixes: ["installs/*/*", "installs/*/*/*"]
    env: {MISE_INSTALLS_DIR: "{{.Root}}/installs", MISE_TRUSTED_CONFIG_PATHS: /, MISE_AUTO_INSTALL: "false", MISE_OFFLINE: "true"}
    versions:
      from: [$MISE_GLOBAL_CONFIG_FILE, $XDG_CONFIG_HOME/mise/config.toml, ~/.config/mise/config.toml]
      table: tools
      to: .config/mise/config.toml

  - roots: [$RUSTUP_HOME, ~/.rustup]
    marker: toolchains
    read: [settings.toml, toolchains]
    env: {RUSTUP_HOME: "{{.Root}}", RUSTUP_AUTO_INSTALL: "0"}
    pass: [RUSTUP_TOOLCHAIN]
  - roots: [$CARGO_HOME, ~/.cargo]
    read: [bin]

  - roots: [$GOROOT, "@go/../.."]
    marker: pkg/tool
    read: [VERSION, api, bin, go.env, lib, misc, pkg, src]
  - roots: [$GOPATH, ~/go]
    read: [bin]

  - roots: [$HOMEBREW_PREFIX, "@brew/../../.."]
    marker: Cellar
    read: [Cellar, bin, include, lib, opt, sbin, share]

# What is left out of each root and prefix.
secrets: [
  pip.conf, uv.toml, uv-receipt.toml, pipx_metadata.json, .npmrc, etc/npmrc, .condarc, condarc, .mambarc, conda-meta, etc/conda,
  credentials, credentials.toml, .env, .netrc, bin/.env,
]
# What is left out only if it sets a secret, since nearly every installation has one.
suspects: [bin/activate, bin/activate.fish, bin/postactivate, bin/preactivate, lib/node_modules/npm/npmrc]

# Folders that many programs share, and that are never granted whole.
shared: [~/bin, ~/include, ~/lib, ~/share, ~/src, ~/.cache, ~/.config, ~/.local, ~/.local/bin, ~/.local/include, ~/.local/lib, ~/.local/share]

# Where tools install programs in the agent's HOME. These come last in PATH.
home_path: [.local/bin, .cargo/bin, go/bin]

# The person's own settings that are passed on. They differ between terminals, so they are in the command and not in the task.
pass: [COLORTERM, NO_COLOR, TZ]

# Each connection that a tool makes for itself would be a request to the person.
env:
  DO_NOT_TRACK: "1"
  CHECKPOINT_DISABLE: "1"
  DOTNET_CLI_TELEMETRY_OPTOUT: "1"
  NEXT_TELEMETRY_DISABLED: "1"
  PIP_DISABLE_PIP_VERSION_CHECK: "1"
  npm_config_audit: "false"
  npm_config_fund: "false"
  npm_config_update_notifier: "false"
