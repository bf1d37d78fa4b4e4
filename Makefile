# build, install, demo, test, fuzz, bench, simulate, faults and mutants need only Go and make;
# without a C compiler, bench leaves out DuckDB; it measures PostGIS and ClickHouse if they are installed.
# lint needs golangci-lint and buf on PATH; generate needs buf; dist, console-libraries and console-check need npm.
# examples/README.md says what examples needs.

FUZZTIME ?= 30s

# The benchmark's DuckDB driver is behind this tag, and needs a C compiler.
DUCKDB := duckdb

.PHONY: build install dist demo examples test lint generate fuzz bench simulate tdrive bench-build faults faults-short mutants faults-build
.PHONY: console-libraries console-libraries-if-possible console-check

build: console-libraries-if-possible
	CGO_ENABLED=0 go build -o bin/octrail ./cmd/octrail

install: console-libraries-if-possible
	CGO_ENABLED=0 go install ./cmd/octrail

demo: build
	bin/octrail demo

examples: build
	examples/check.sh

test: console-libraries-if-possible
	CGO_ENABLED=0 go test -count=1 ./...
	CGO_ENABLED=0 go -C bench test -count=1 ./...

lint:
	buf lint
	go vet ./...
	golangci-lint run ./...
	go -C bench vet ./...
	go -C bench vet -tags $(DUCKDB) ./...
	cd bench && golangci-lint run --build-tags $(DUCKDB) ./...

generate:
	buf generate

# The map library and the country outlines, which go build then embeds. docs/console.md says more.
CONSOLE := node/internal/console

console-libraries: $(CONSOLE)/libraries/licences.txt

$(CONSOLE)/libraries/licences.txt: $(CONSOLE)/package-lock.json $(CONSOLE)/fetch-libraries.sh
	sh $(CONSOLE)/fetch-libraries.sh

console-libraries-if-possible:
	@$(MAKE) --silent console-libraries || echo "Going on without them: the console will load its map from a CDN." >&2

# The page's types, lint and formatting, and the tests of its modules that need no browser.
console-check:
	cd $(CONSOLE) && npm ci --ignore-scripts --loglevel=error && npm run check && npm test

# make dist [PLATFORMS=linux/amd64] [VERSION=v1.0.0] fills dist/ with archives and their checksums.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist: console-libraries
	sh deploy/dist.sh $(PLATFORMS)

# go test fuzzes one target at a time, so find them all and take them in turn.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

# make bench [DATA=points.csv|ships] [QUERIES=queries.csv] [ONLY=octrail,duckdb] [PGBIN=DIRECTORY] [CLICKHOUSE=PROGRAM]
#            [CHARTS=bin/charts] [OVERLOAD=10m]
# docs/benchmarks.md says what is measured, and docs/benchmark-method.md how.
bench: build bench-build
	bin/bench $(if $(DATA),-data "$(DATA)") $(if $(QUERIES),-queries "$(QUERIES)") $(if $(ONLY),-only "$(ONLY)") \
		$(if $(PGBIN),-pgbin "$(PGBIN)") $(if $(CLICKHOUSE),-clickhouse "$(CLICKHOUSE)") \
		$(if $(CHARTS),-charts "$(CHARTS)") $(if $(OVERLOAD),-overload "$(OVERLOAD)")

# The scheduler and the catalog under the simulated loads of up to 1,000 nodes. docs/scale.md has the model.
simulate:
	CGO_ENABLED=0 go run ./node/internal/simulation

# make tdrive FROM=DIRECTORY turns the published T-Drive files into bin/tdrive.csv, for DATA.
tdrive: bench-build
	$(if $(FROM),,$(error Name the directory of T-Drive files: make tdrive FROM=DIRECTORY))
	bin/bench -tdrive "$(FROM)" > bin/tdrive.csv.part
	mv bin/tdrive.csv.part bin/tdrive.csv

bench-build:
	go -C bench build -tags $(DUCKDB) -o ../bin/bench . || \
		{ echo "Building the benchmark without DuckDB." >&2; CGO_ENABLED=0 go -C bench build -o ../bin/bench .; }

# make faults [SEED=1] [SEEDS=20] [FAULTS=25] [KINDS=kill,pause]; SEED alone runs just that seed.
# docs/guarantees.md says what is injected, and what is checked.
faults: faults-build
	bin/faults $(if $(SEED),-seed $(SEED) -seeds 1) $(if $(SEEDS),-seeds $(SEEDS)) $(if $(FAULTS),-faults $(FAULTS)) $(if $(KINDS),-kinds $(KINDS))

# Every kind of fault once.
faults-short: faults-build
	bin/faults -seeds 1 -faults 0

# Servers that are broken on purpose, each of which the fault runs must catch.
mutants: faults-build
	bin/faults -mutants all

faults-build:
	CGO_ENABLED=0 go -C bench build -o ../bin/faults ./faults
