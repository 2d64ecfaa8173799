# The fault harness of docs/torture.md. Its short form is among the `real` tests.

KILLS ?= 1000
SEED ?= 1

.PHONY: torture torture-sqlite torture-postgres torture-mutants
torture: torture-sqlite torture-postgres torture-mutants

torture-sqlite:
	go run ./e2e/torture -database sqlite -kills $(KILLS) -seed $(SEED)

torture-postgres: $(POSTGRES)
	go run ./e2e/torture -database postgres -kills $(KILLS) -seed $(SEED)

torture-mutants:
	for mutant in resend revocation budget commit; do go run ./e2e/torture -mutant $$mutant -kills 40 -brief -seed $(SEED) || exit; done
# The scripted scenarios catch these before the first kill.
	for mutant in retry approval not-happened error late expiry disabled outsider; do go run ./e2e/torture -mutant $$mutant -kills 1 -brief -seed $(SEED) || exit; done
