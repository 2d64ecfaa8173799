# The official MCP conformance suite, with the Node 22 that it needs. Include this before any rule that uses REAL_PARTS.

REAL_PARTS += .tools/conformance/installed

.tools/conformance/installed: e2e/conformance/package.json e2e/conformance/package-lock.json .tools/node22/bin/node
	mkdir -p $(@D)
	cp $(filter %.json,$^) $(@D)
	cd $(@D) && PATH="$(CURDIR)/.tools/node22/bin:$$PATH" npm ci --ignore-scripts --no-audit --no-fund
	touch $@

.tools/node22/bin/node:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/node22 --channel conda-forge nodejs=22
