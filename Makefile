# `make build`, `make test` and `make bench-core` need only Go. `make test-all`
# and `make lint` also need git, Python 3.11 and Node 20, and install into .tools/.

# One setting for every build, so that each package is compiled once.
export CGO_ENABLED := 0

CLIENTS := e2e/clients
PYTHON ?= python3
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),.tools/lint/bin/golangci-lint)
REAL_PARTS := .tools/node/installed .tools/python/installed .tools/python-v1/installed

.PHONY: build test test-real test-all test-model lint lint-go lint-python cross bench-core tools

build:
	go build -o behest ./cmd/behest

test:
	go test ./...

test-real: $(REAL_PARTS)
	go test -tags real -count 1 -run '^TestReal' ./e2e/

test-all: $(REAL_PARTS)
	go test -tags real ./...

# Outside CI: it needs micromamba, and downloads llama.cpp and a small model.
test-model:
	scripts/test-model

lint: lint-go lint-python

lint-go: $(GOLANGCI_LINT)
	go vet -tags real,model ./...
	$(GOLANGCI_LINT) run --build-tags real,model ./...

lint-python: .tools/python/installed .tools/python-v1/installed
	.tools/python/bin/ruff check --select E,F,I,B,UP,ANN --line-length 120 .
	.tools/python/bin/ruff format --check --line-length 120 $(CLIENTS)
	.tools/python/bin/mypy --strict $(CLIENTS)/client.py
	.tools/python/bin/mypy --strict --python-executable .tools/python-v1/bin/python $(CLIENTS)/client_v1.py

cross:
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...

bench-core:
	go test -run '^$$' -bench . -benchmem -p 1 ./internal/...

tools: $(REAL_PARTS) $(GOLANGCI_LINT)

.tools/node/installed: $(CLIENTS)/package.json $(CLIENTS)/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	ln -sfn ../../$(@D)/node_modules $(CLIENTS)/node_modules
	touch $@

.tools/%/installed: $(CLIENTS)/%.lock
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# A ready-made build saves minutes of compiling. conda-forge lags the module by a few releases.
.tools/lint/bin/golangci-lint:
	command -v micromamba && micromamba create --quiet --yes --prefix $(CURDIR)/.tools/lint --channel conda-forge golangci-lint=2.12.2 || \
		GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
