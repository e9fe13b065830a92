# Each target does its own set-up. See docs/testing.md for what interop and bench install.

.PHONY: build postgres run test interop soak fuzz bench lint dist

TESTFLAGS ?=
FUZZTIME ?= 30s
FUZZDIRS ?= .
GOLANGCI_LINT ?= golangci-lint
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

build:
	CGO_ENABLED=0 go build -o bin/skep ./cmd/skep

postgres:
	@go run ./internal/pgserver/install

run: build postgres
	bin/skep serve --data-dir .skep --demo

test: postgres
	go test $(TESTFLAGS) ./...

interop: postgres
	go test -tags interop -count 1 -timeout 2h $(TESTFLAGS) ./test/interop

soak: postgres
	go test -tags soak -count 1 -timeout 1h -v ./test/soak $(TESTFLAGS)

# Each fuzz target in turn. A find is saved under its package's testdata/fuzz, where it becomes a test.
fuzz:
	set -e; grep -ro --include '*_test.go' '^func Fuzz[A-Za-z]*' $(FUZZDIRS) | sort | while IFS=: read -r file target; do \
	  echo "$${file%/*} $${target#func }"; \
	  go test -run '^$$' -fuzz "^$${target#func }\$$" -fuzztime $(FUZZTIME) $(TESTFLAGS) $${file%/*}; \
	done

bench: postgres
	go test -tags bench -count 1 -timeout 6h -v $(TESTFLAGS) ./test/bench

lint:
	go vet -tags interop,soak,bench ./...
	$(GOLANGCI_LINT) run

# An archive for each platform, with a file of their checksums.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
	  name=skep-$(VERSION)-$${platform%/*}-$${platform#*/}; \
	  CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
	    go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o dist/$$name/skep ./cmd/skep; \
	  cp -R README.md CHANGELOG.md docs dist/$$name; \
	  tar -C dist -czf dist/$$name.tar.gz $$name; \
	  rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS
