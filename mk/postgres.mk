# The suites again, on a throwaway PostgreSQL: the system's if it has one, or else conda-forge's.

POSTGRES := $(realpath $(or $(shell command -v postgres),$(lastword $(wildcard /usr/lib/postgresql/*/bin/postgres))))
ifeq ($(POSTGRES),)
POSTGRES := $(CURDIR)/.tools/postgres/bin/postgres
REAL_PARTS += $(POSTGRES)
endif
export BEHEST_TEST_POSTGRES := $(patsubst %/,%,$(dir $(POSTGRES)))

POSTGRES_PACKAGES = $(sort $(dir $(addprefix ./,$(shell grep -rl --include '*_test.go' 'store/storetest"' internal e2e/scenario))))

.PHONY: test-postgres
test-real test-all: test-postgres

# The tests mostly wait for the database, so more run at once than there are cores.
test-postgres: $(POSTGRES)
	BEHEST_TEST_DATABASE=postgres go test -count 1 -parallel 6 -timeout 20m $(POSTGRES_PACKAGES)

$(CURDIR)/.tools/postgres/bin/postgres:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/postgres --channel conda-forge 'postgresql>=15'
