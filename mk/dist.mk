# Release files, in dist/: make dist [VERSION=1.2.0] [TARGETS='linux/amd64 darwin/arm64'] [MAINTAINER='Name <address>']

.PHONY: dist schemas examples

dist:
	packaging/dist

# These two write files that are committed. A test fails while one is out of date.
schemas:
	go test -count 1 ./schemas -update

examples:
	go test -count 1 ./examples -update
