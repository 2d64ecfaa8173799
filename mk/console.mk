# The console's tests in Chromium: the one on the path, or else Debian's, which is installed.

BROWSER_PARTS := .tools/browser/installed
ifeq ($(or $(CHROMIUM),$(shell command -v chromium)),)
BROWSER_PARTS += /usr/bin/chromium
endif
REAL_PARTS += $(BROWSER_PARTS)

.PHONY: test-browser screenshots

test-browser: build $(BROWSER_PARTS)
	node --test e2e/browser/console.test.js

# Every page in light, in dark and at a phone's width, in .tools/screenshots. PAGES='inbox fleet' draws only those.
screenshots: build $(BROWSER_PARTS)
	node e2e/browser/screenshots.js .tools/screenshots $(PAGES)

.tools/browser/installed: e2e/browser/package.json e2e/browser/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	ln -sfn ../../$(@D)/node_modules e2e/browser/node_modules
	touch $@

APT_GET = $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 --option DPkg::Lock::Timeout=300

/usr/bin/chromium:
	$(APT_GET) update
	$(APT_GET) install --yes --no-install-recommends chromium fonts-dejavu-core
