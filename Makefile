# `make build`, `make test` and `make bench-core` need only Go. `make test-all`
# and `make lint` also need git, Python 3.11 and Node 20, and install into .tools/.
# The `real` tests need Linux, with curl, micromamba and bubblewrap.

# One setting for every build, so that each package is compiled once.
export CGO_ENABLED := 0

# The linter's cache holds absolute paths, so one shared with another checkout defeats its rules by path.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

CLIENTS := e2e/clients
PYTHON ?= python3
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),.tools/lint/bin/golangci-lint)
REAL_PARTS := .tools/agents/installed .tools/node/installed .tools/python/installed .tools/python-v1/installed
# Naming only these saves linking every other package's tests to run none of them.
REAL_PACKAGES = $(sort $(dir $(addprefix ./,$(shell grep -rlE --include '*_test.go' '^//go:build.*real' *))))

.DEFAULT_GOAL := build
-include mk/*.mk

.PHONY: build test test-real test-all test-model lint lint-go lint-python cross bench-core tcb tools

build:
	go build -o behest ./cmd/behest

test:
	go test -timeout 20m ./...

test-real: $(REAL_PARTS)
	go test -tags real -count 1 -timeout 20m -run '^TestReal' $(REAL_PACKAGES)
	scripts/with-old-bubblewrap $(CURDIR)/.tools/old-bubblewrap go test -tags real -count 1 -run '^TestReal' ./internal/sandbox

test-all: $(REAL_PARTS)
	go test -tags real -timeout 20m ./...

# Outside CI: it needs micromamba, and downloads llama.cpp and a small model.
test-model:
	scripts/test-model

lint: lint-go lint-python

lint-go: $(GOLANGCI_LINT)
	go vet -tags real,model ./...
	GOGC=300 $(GOLANGCI_LINT) run --build-tags real,model ./...

lint-python: .tools/python/installed .tools/python-v1/installed
	.tools/python/bin/ruff check --select E,F,I,B,UP,ANN --line-length 120 .
	.tools/python/bin/ruff format --check --line-length 120 $(CLIENTS)
	.tools/python/bin/mypy --strict $(CLIENTS)/client.py
	.tools/python/bin/mypy --strict --python-executable .tools/python-v1/bin/python \
		$(CLIENTS)/client_v1.py $(CLIENTS)/openai_agents.py $(CLIENTS)/langchain_tools.py

# Nothing is kept, so nothing is optimised.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags 'all=-N -l -dwarf=false' ./...
	GOOS=windows GOARCH=amd64 go build -gcflags 'all=-N -l -dwarf=false' ./...

bench-core:
	go test -run '^$$' -bench . -benchmem -p 1 ./internal/...

tcb:
	@go run ./scripts/tcb

tools: $(REAL_PARTS) $(GOLANGCI_LINT)

.tools/node/installed: $(CLIENTS)/package.json $(CLIENTS)/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	ln -sfn ../../$(@D)/node_modules $(CLIENTS)/node_modules
	touch $@

# Claude Code's install script only links its native program into place.
.tools/agents/installed: $(CLIENTS)/agents/package.json $(CLIENTS)/agents/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund && node node_modules/@anthropic-ai/claude-code/install.cjs
	touch $@

.tools/%/installed: $(CLIENTS)/%.lock
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# A ready-made build saves minutes of compiling. conda-forge lags the module by a few releases.
.tools/lint/bin/golangci-lint:
	command -v micromamba && micromamba create --quiet --yes --prefix $(CURDIR)/.tools/lint --channel conda-forge golangci-lint=2.12.2 || \
		GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
