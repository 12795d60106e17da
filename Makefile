.DEFAULT_GOAL := help

SEEDS ?= 100
BENCH ?= .
FUZZTIME ?= 30s
# Tests spend much of their time waiting for a server, so more of them run at once than there are cores.
PARALLEL ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# These packages under test/ have only end-to-end tests, and are slow to link.
END_TO_END := addon|bench|e2e|faults|limits|limits/read|node/.*|script
# These packages take longest. They start first, so that the many short ones keep every core busy to the end.
LONG_TESTS := ./test/e2e ./test/limits ./test/addon ./test/faults ./test/script

# These libraries only scan bytes of their own, and the race detector would make them many times slower. Add none that
# uses a sync.Map. The linker keeps one copy of generic code, and an uninstrumented one causes false reports everywhere.
NO_RACE := go.yaml.in/... compress/... github.com/klauspost/compress/... regexp/... encoding/base64 golang.org/x/crypto/scrypt
# -race would also check each use of package unsafe, which only libraries have. go test discards DWARF anyway.
RACE := -race '-gcflags=all=-d=checkptr=0 -dwarf=false' $(foreach packages,$(NO_RACE),-gcflags=$(packages)=-race=false)
# Only a build with cgo has kustomize's Go plugins, which nothing loads. They would double the time of a link.
RACE += -tags kustomize_disable_go_plugin_support

GOLANGCI_VERSION := 2.12.2
GOLANGCI := bin/golangci-lint-$(GOLANGCI_VERSION)
# golangci-lint caches findings by content, but with absolute paths. A cache that several checkouts share reports files
# of another checkout, and misses their nolint directives once that checkout is gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/golangci-lint-cache
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := bin/apidiff-$(APIDIFF_VERSION)
CONTROLLER_GEN_VERSION := v0.23.0
CONTROLLER_GEN := bin/controller-gen-$(CONTROLLER_GEN_VERSION)

# The last released commit. The libraries in pkg/ must stay compatible with it, and test/compat lists what else it had.
RELEASED := 5551ac7

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the commands into bin/.
	CGO_ENABLED=0 go build -o bin/ ./cmd/... ./examples/...

.PHONY: dist
dist: ## Make static archives of the commands in dist/, for each of PLATFORMS.
	GOFLAGS="$$(go env GOFLAGS) -trimpath" hack/dist.sh dist $(VERSION) $(PLATFORMS)

.PHONY: demo
demo: build ## Fill a value into a chart, and then install, update and roll back on a throwaway control plane.
	bin/cvoctl render examples/platform --set domain=eu.example.com --component shop | grep -B1 https:
	bin/cvoctl rehearse --from examples/platform --to examples/platform --set domain=eu.example.com \
		--run storage-operator=bin/storage-operator --rollback

# make lint runs go vet. The race detector would delay the exit of each test binary by a second.
.PHONY: test
test: ## Run every test, with the race detector.
	GORACE=atexit_sleep_ms=0 go test $(RACE) -vet=off -parallel $(PARALLEL) -timeout 60m $(LONG_TESTS) ./...

.PHONY: test-deps
test-deps: ## Compile what make test needs, and run nothing.
	go list $(RACE) -test -export ./... >/dev/null

.PHONY: test-fast
test-fast: ## Run the tests that need no server or other program, and print their coverage.
	go test -short -cover $$(go list ./... | grep -Ev '/test/($(END_TO_END))$$')

# The tests start their own node, unless REGISTRY and KUBECONFIG name a cluster.
.PHONY: test-node
test-node: build ## Run the product in real pods. Needs root, or an existing cluster.
	CGO_ENABLED=0 go build -o bin/ ./test/node/app
	CGO_ENABLED=0 go test -c -vet=off -tags node -o bin/node.test ./test/node
	cd test/node && $(if $(REGISTRY),,../../hack/node/run.sh) ../../bin/node.test -test.v -test.timeout 30m -test.run '$(RUN)'

.PHONY: soak
soak: ## Run the fault tests with many seeds (SEEDS=100).
	go test -v -count 1 -timeout 0 ./test/faults -seeds $(SEEDS)
	go test -v -count 1 -timeout 0 ./test/addon -run ThroughKills -seeds $(SEEDS)

# Go's fuzzer spends up to a minute on shrinking each new input, and runs nothing else meanwhile.
.PHONY: fuzz
fuzz: ## Fuzz each reader of outside input (FUZZTIME=30s).
	git grep '^func Fuzz' | sed -E 's|/[^/]*:func (\w+).*| \1|' | while read -r dir name; do \
		go test ./$$dir -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x || exit; \
	done

# A program that the linker has just written is cached in large pages, which count as resident. So it is read afresh.
.PHONY: bench
bench: build ## Measure the operator against its targets. Needs ../shared/payloads.
	cd hack/flux-apply && CGO_ENABLED=0 go build -o ../../bin/ .
	for program in bin/*-operator; do sync $$program && dd if=$$program iflag=nocache count=0 status=none; done
	go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./test/bench

# Without cgo, the linters share the compiled packages of make build.
.PHONY: lint
lint: export CGO_ENABLED := 0
lint: $(GOLANGCI) $(CONTROLLER_GEN) apidiff ## Run go vet, golangci-lint and apidiff, and check that generated files are current.
	go vet -tags node ./...
	$(GOLANGCI) run ./...
	cd hack/flux-apply && ../../$(GOLANGCI) run ./...
	go mod tidy -diff
	hack/generate.sh $(CONTROLLER_GEN) --check

.PHONY: apidiff
apidiff: $(APIDIFF) ## Check that the libraries in pkg/ are compatible with the last release.
	hack/apidiff.sh $(APIDIFF) $(RELEASED)

.PHONY: fmt
fmt: $(GOLANGCI) ## Format the code.
	$(GOLANGCI) fmt ./...

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Rewrite the generated files.
	hack/generate.sh $(CONTROLLER_GEN)

$(GOLANGCI):
	hack/install-golangci-lint.sh $(GOLANGCI_VERSION) $@

$(APIDIFF):
	GOBIN=$(CURDIR)/bin go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv bin/apidiff $@

$(CONTROLLER_GEN):
	GOBIN=$(CURDIR)/bin go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	mv bin/controller-gen $@
