# The home that later versions must open. Once a version is released, keep its folder and give FIXTURE a new name.
FIXTURE ?= e2e/testdata/homes/first

.PHONY: fixture

fixture: build
	scripts/make-fixture ./behest $(FIXTURE)
