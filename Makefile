BUF := go tool -modfile=tools/go.mod buf
GENERATE := $(BUF) generate --template proto/buf.gen.yaml
RELEASED_API := proto/released.binpb

PAGE_TOOLS := tools/page/node_modules
CLIENT_TYPES := tools/clients/node_modules

CHART := deploy/helm/lagquery
VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

FIRST_SEED ?= 3600001
SEEDS ?= 3000
FUZZ_TIME ?= 30s

.PHONY: build test test-race test-kafka soak fuzz accuracy bench kafka lint lint-go lint-api generate check-generated release-api check-image
.PHONY: lint-page test-page lint-clients accuracy-generated accuracy-traffic accuracy-scaling accuracy-live accuracy-gates
.PHONY: dist check-chart check-deploy

build:
	go build -o bin/lagquery ./cmd/lagquery

test:
	go test ./...

# Compiled on every core, then run one package at a time, so that live workloads keep their pace on a small machine.
test-race: export CGO_ENABLED = 1
test-race:
	go list -race -export -deps -test ./... >/dev/null
	go test -race -vet=off -p 1 ./...

# Runs e2e/ on Apache Kafka. It needs JDK 17 or later, and Maven.
test-kafka:
	LAGQUERY_TEST_KAFKA=real go test -count=1 -p 1 -tags realkafka -timeout 15m ./e2e/...

# Mixed faults, with every answer checked; outside CI. For example: make soak ARGS='-seed 7 -duration 10m'
soak:
	go test -count=1 -tags soak -timeout 0 -v -run '^TestSoak' ./e2e/faults $(ARGS)

# Outside CI. An input that fails is kept under testdata/, where it becomes a test.
fuzz:
	set -e; grep -rE '^func Fuzz' --include='*_test.go' . | sed -E 's/:func ([A-Za-z]+).*/ \1/' | while read -r file name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) "$$(dirname "$$file")"; \
	done

# Benchmarks, outside CI. Each prints its tables even if another misses a limit, and they never run at once.
accuracy:
	$(MAKE) -j1 --keep-going accuracy-generated accuracy-traffic accuracy-scaling accuracy-live accuracy-gates

# CI plays seeds 1 to 300. For example: make accuracy-generated FIRST_SEED=50001 WINDOW=70s
accuracy-generated:
	go test ./service -count=1 -timeout 0 -run 'TestGenerated$$' -v -gen.first $(FIRST_SEED) -gen.count $(SEEDS) $(if $(WINDOW),-gen.window $(WINDOW))

# CI plays 12 moments. For example: make accuracy-traffic TRACES='/data/*.csv'
TRACES ?= service/testdata/traffic/*.csv
accuracy-traffic:
	go test ./service -count=1 -timeout 0 -run 'TestForecasts' -v -traffic.csv '$(abspath $(TRACES))' -traffic.moments 300 -traffic.seed 7

# CI plays 6 hours of the same traces.
accuracy-scaling:
	go test ./service -count=1 -timeout 0 -run 'TestScalingAgainst' -v -traffic.csv '$(abspath $(TRACES))' -scaling.hours 168

# It needs Java, Maven, Node.js and Python with pip. For example:
#   make accuracy-live ARGS='-seed 7 -part clients -run "kafkajs-.*" -dump /tmp/runs.jsonl'
accuracy-live:
	go run ./e2e/accuracy $(ARGS)

# It needs Java and Maven. For example: make accuracy-gates ARGS='-seed 7 -barriers 200'
accuracy-gates:
	go run ./e2e/gates $(ARGS)

# A benchmark, outside CI. For example: make bench ARGS='-parts delay -only "200 callers"'
bench:
	go run ./e2e/bench $(ARGS)

# Runs Apache Kafka on 127.0.0.1:9092 until interrupted.
kafka:
	tools/kafka/run

lint: lint-go lint-api

# The cache is this checkout's own: under -trimpath another checkout's findings would match, with paths that no exclusion fits.
lint-go: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint-go:
	set -e; golangci=$$(.ci/tool golangci-lint); for tags in '' realkafka,deploytools,soak; do \
		go vet -tags "$$tags" ./...; \
		"$$golangci" run --build-tags "$$tags" ./...; \
	done

lint-api:
	$(BUF) lint
	$(BUF) breaking --against $(RELEASED_API)

$(PAGE_TOOLS) $(CLIENT_TYPES): %/node_modules: %/package-lock.json
	cd $* && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

# ESLint, and strict tsc on the JSDoc types. It needs Node.js 20 or later.
lint-page: $(PAGE_TOOLS)
	$(PAGE_TOOLS)/.bin/eslint --config tools/page/eslint.config.js --max-warnings 0 server/web tools/page
	$(PAGE_TOOLS)/.bin/tsc --project tools/page

lint-clients: $(PAGE_TOOLS) $(CLIENT_TYPES)
	$(PAGE_TOOLS)/.bin/eslint --config tools/page/eslint.config.js --max-warnings 0 tools/clients
	$(PAGE_TOOLS)/.bin/tsc --project tools/clients

# It needs Chromium, on PATH or in CHROMIUM. One file at a time, since each starts a server and a browser.
test-page: build $(PAGE_TOOLS)
	node --test --test-concurrency=1 --test-reporter=spec tools/page/test/*.test.js

# Rewrites gen/ from proto/. Only gen/openapi/embed.go is written by hand.
generate:
	$(GENERATE)

# Generating into an empty folder also shows files that should no longer be in gen/.
check-generated:
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(GENERATE) --output "$$fresh" && \
		{ diff -ru -x embed.go gen "$$fresh/gen" || { echo "gen/ is out of date: run make generate" >&2; exit 1; }; }

# Records the API as released, for lint-api to compare with. It checks first, so that a breaking change cannot become the baseline by accident.
release-api: lint-api
	$(BUF) build --exclude-source-info --output $(RELEASED_API)

# Runs the Dockerfile's build line without Docker, and checks that the binary is static. Linux only.
check-image:
	.ci/check-image

# Release binaries and their checksums. For example: make dist VERSION=v0.1.0 PLATFORMS=linux/arm64
dist:
	@test -n '$(VERSION)' || { echo "there is no Git history to take a version from: run make dist VERSION=v1.2.3" >&2; exit 1; }
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' \
			-o "dist/lagquery-$(VERSION)-$$os-$$arch$$(GOOS=$$os go env GOEXE)" ./cmd/lagquery; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) lagquery-* >SHA256SUMS

check-chart:
	set -e; helm=$$(.ci/tool helm); for values in $(CHART)/ci/*.yaml; do \
		"$$helm" lint --strict --quiet $(CHART) --values $$values; \
		"$$helm" template lagquery $(CHART) --values $$values >/dev/null; \
	done

# The tests tagged deploytools need helm, curl and Prometheus.
check-deploy: check-chart
	compose=$$(.ci/tool docker-compose) && "$$compose" --file deploy/compose.yaml config --quiet
	go test -count=1 -tags deploytools ./deploy
