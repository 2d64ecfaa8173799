# Behest beside its peers: make bench [ARGS='-rows latency,decision -rounds 3']. It needs Linux, Python 3.11 and Node 20.

BENCH_PEERS := .tools/bench/node/installed .tools/bench/contextforge/installed .tools/bench/tenuo/installed

.PHONY: bench bench-bounds bench-folders test-bench lint-bench-go lint-bench-python

bench: build $(BENCH_PEERS)
	@$(MAKE) --silent $(POSTGRES)
	go build -C bench -buildvcs=false -o ../.tools/bench/bench .
	cd bench && ../.tools/bench/bench $(ARGS)

# A quiet run beside a hostile one, and how cost grows with the work. It needs Linux, with bubblewrap and chrt.
bench-bounds: build
	go build -C bench -buildvcs=false -o ../.tools/bench/bench .
	cd bench && ../.tools/bench/bench -rows neighbours,conversation,table -rounds 3 $(ARGS)

# What a copy of its project costs an agent. It needs Linux, with bubblewrap, git and micromamba.
bench-folders: build .tools/agents/installed .tools/bench/srt/installed
	go build -C bench -buildvcs=false -o ../.tools/bench/bench .
	cd bench && ../.tools/bench/bench -rows folders $(ARGS)

test: test-bench
lint-go: lint-bench-go
lint-python: lint-bench-python

test-bench:
	go test -C bench ./figure

# The linter's standard set includes go vet.
lint-bench-go: $(GOLANGCI_LINT)
	cd bench && $(abspath $(GOLANGCI_LINT)) run ./...

# lint-python's own `ruff check` covers this file. Tenuo's core has no types, so it need not be installed.
lint-bench-python: .tools/python/installed
	.tools/python/bin/ruff format --check --line-length 120 bench/peers
	.tools/python/bin/mypy --strict --ignore-missing-imports bench/peers

.tools/bench/node/installed: bench/peers/package.json bench/peers/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

.tools/bench/srt/installed: bench/peers/srt/package.json bench/peers/srt/package-lock.json
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/bench/srt-needs --channel conda-forge nodejs=22 ripgrep socat
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && PATH="$(CURDIR)/.tools/bench/srt-needs/bin:$$PATH" npm ci --ignore-scripts --no-audit --no-fund
	touch $@

.tools/bench/%/installed: bench/peers/%.lock
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --requirement $<
	touch $@
