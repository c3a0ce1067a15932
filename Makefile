BUF := go tool -modfile=tools/go.mod buf
GENERATE := $(BUF) generate --template proto/buf.gen.yaml
RELEASED_API := proto/released.binpb

GOLANGCI_VERSION := v2.15.0
GOLANGCI_DIR := $(HOME)/.cache/lagquery/bin/golangci-lint-$(GOLANGCI_VERSION)
GOLANGCI := $(GOLANGCI_DIR)/golangci-lint

.PHONY: build test test-race test-kafka accuracy bench kafka lint lint-go lint-api generate check-generated release-api check-image

build:
	go build -o bin/lagquery ./cmd/lagquery

test:
	go test ./...

test-race:
	go test -race ./...

test-kafka:
	LAGQUERY_TEST_KAFKA=real go test -count=1 -tags realkafka -timeout 15m ./e2e/...

# A benchmark, outside CI. For example: make accuracy ARGS='-seed 7 -part estimates -dump runs.jsonl'
accuracy:
	go run ./e2e/accuracy $(ARGS)

# A benchmark, outside CI. For example: make bench ARGS='-parts delay -only "200 callers"'
bench:
	go run ./e2e/bench $(ARGS)

kafka:
	tools/kafka/run

lint: lint-go lint-api

lint-go: $(GOLANGCI)
	go vet ./...
	go vet -tags realkafka ./...
	$(GOLANGCI) run ./...
	$(GOLANGCI) run --build-tags realkafka ./...

lint-api:
	$(BUF) lint
	$(BUF) breaking --against $(RELEASED_API)

$(GOLANGCI):
	GOBIN=$(GOLANGCI_DIR) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

generate:
	$(GENERATE)

# Generating into an empty folder also shows files that should no longer be in gen/.
check-generated:
	fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(GENERATE) --output "$$fresh" && \
		{ diff -ru -x embed.go gen "$$fresh/gen" || { echo "gen/ is out of date: run make generate" >&2; exit 1; }; }

# Checks first, so that a breaking change cannot become the baseline by accident.
release-api: lint-api
	$(BUF) build --exclude-source-info --output $(RELEASED_API)

check-image:
	.ci/check-image
