# The real servers of examples/trip. The tests of per-grant tokens use the OAuth server too.

TRIP_PARTS := .tools/oauth/oauth .tools/mailpit/bin/mailpit .tools/radicale/installed
REAL_PARTS += $(TRIP_PARTS)

.PHONY: trip

# ARGS=-stay only starts the services. ARGS='-- --input card=expired' changes the run.
trip: build $(TRIP_PARTS)
	@cd examples/trip && go run ./stage $(ARGS)

.tools/oauth/oauth: $(wildcard examples/trip/oauth/*)
	go build -C examples/trip/oauth -buildvcs=false -o $(CURDIR)/$@ .

.tools/mailpit/bin/mailpit:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/mailpit --channel conda-forge mailpit=1.30

.tools/radicale/installed: examples/trip/radicale.lock
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-deps --no-compile --requirement $<
	touch $@
