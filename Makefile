# Each target installs the Debian packages that it lacks; see docs/testing.md.

export CGO_ENABLED := 0

ARCH := $(shell go env GOHOSTARCH)
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sysreel

# The test programs are static C, built by clang for each ABI.
libc = $(if $(filter $(ARCH),$1),libc6-dev libgcc-12-dev,libc6-dev-$1-cross libgcc-12-dev-$1-cross)
CC_PACKAGES := clang-19 lld-19
PROGRAM_PACKAGES := $(CC_PACKAGES) $(call libc,$(ARCH)) $(if $(filter amd64,$(ARCH)),$(call libc,i386))
unless_found = $(if $(shell command -v $1),,$2)
TEST_PACKAGES := $(PROGRAM_PACKAGES) $(call libc,arm64) linux-perf strace iproute2 git python3 curl \
	gcc g++ make binutils dwz debuginfod libc6-dbg systemtap-sdt-dev chromium firefox-esr tmux mandoc bash-completion zsh fish \
	libpython3.11 openjdk-17-jdk-headless nginx postgresql redis-server redis-tools dnsmasq-base bind9-dnsutils openssl \
	$(call unless_found,node,nodejs) $(call unless_found,rustc,rustc)
VM_PACKAGES := $(CC_PACKAGES) $(foreach a,amd64 i386 arm64,$(call libc,$a)) qemu-system-x86 qemu-system-arm linux-perf gcc-12
GENERATE_PACKAGES := clang-19 llvm-19 libbpf-dev
BENCH_PACKAGES := clang-19 git python3 linux-perf strace bpftrace gcc nginx wrk redis-server redis-tools

# Built into the cache, which keeps their dependencies out of go.mod.
LINT_VERSION := v2.15.0
LINT := $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint
NFPM_VERSION := v2.48.0
NFPM := $(CACHE)/nfpm-$(NFPM_VERSION)/nfpm
# Kubernetes's own programs, from conda-forge. Debian has no API server.
KUBERNETES_VERSION := 1.34.3
KUBERNETES := $(CACHE)/kubernetes-$(KUBERNETES_VERSION)/bin

# The plugin is a module of its own, which keeps client-go out of go.mod.
PLUGIN := cmd/kubectl-sysreel

VM = go run ./test/vm $(if $(GUEST),-guest '$(GUEST)') $(if $(APPEND),-append '$(APPEND)')
RUN_FLAGS = $(if $(RUN),-v -run '$(value RUN)')

# All packages but two, whose tests need root or a browser.
UNIT = $(filter-out sysreel/test sysreel/test/pages,$(shell go list ./...))
# These end-to-end tests cover each command, and the ways in which a trace can end.
RACE_TESTS := Attach|Backlog|ClosedPipe|SecondCtrlCDetaches|SuspendedTracerCountsItsLoss|MaxEventsDetaches|SummaryOfARunningProcess
RACE_TESTS := $(RACE_TESTS)|TracepointsAmongSyscalls|StacksOfThreadsAndChildren|HitsShowValuesAmongSyscalls|RecordOfACommand
RACE_TESTS := $(RACE_TESTS)|AFlightRecorderDumpsOnSIGUSR1AndAtTheEnd|ReportUnwindsOurRecordings|StuckText|TopFollowsAProcess

.PHONY: build kubectl-sysreel image check test test-kubectl test-cluster test-race test-vm vm-sh linter lint vet generate check-generated pgo bench stress dist

build:
	go build ./cmd/sysreel

kubectl-sysreel:
	go build -C $(PLUGIN) -o ../../build/

# make image [IMAGE=registry.example.com/sysreel:1] [ARCHES=amd64]
image:
	IMAGE='$(or $(IMAGE),localhost/sysreel:latest)' ARCHES='$(or $(ARCHES),amd64 arm64)' packaging/image/build

# Installs nothing and needs no root.
check: lint
	go test -pgo=off $(UNIT)

# make test [RUN=TestName]
# The results of the end-to-end tests depend on the kernel, so none is cached.
test:
	@scripts/need $(TEST_PACKAGES)
	@command -v micromamba >/dev/null || echo "micromamba is not on PATH, so the tests that need Perfetto or etcd cannot run; see docs/testing.md" >&2
	go test -pgo=off -count=1 -timeout 30m $(RUN_FLAGS) ./...

# make test-kubectl [RUN=TestName]
test-kubectl: $(KUBERNETES)/kubectl
	SYSREEL_TEST_KUBERNETES=$(KUBERNETES) go test -C $(PLUGIN) -count=1 -vet=off -parallel 8 $(RUN_FLAGS)

# make test-cluster [GUEST=newest-amd64]
test-cluster: $(KUBERNETES)/kubectl kubectl-sysreel
	@scripts/need $(VM_PACKAGES) libseccomp2
	$(MAKE) --no-print-directory image IMAGE=localhost/sysreel:test ARCHES=amd64
	KUBERNETES=$(KUBERNETES) CACHE=$(CACHE) GUEST=$(GUEST) test/cluster/run

$(KUBERNETES)/kubectl:
	micromamba create --yes --quiet --no-deps --override-channels --channel conda-forge --prefix $(dir $(KUBERNETES)) \
		$(foreach part,server node client,kubernetes-$(part)=$(KUBERNETES_VERSION)) etcd=3.4.16

# make test-race [RUN=TestName]
test-race:
	@scripts/need $(TEST_PACKAGES)
	CGO_ENABLED=1 go test -race -pgo=off -vet=off -tags=osusergo,netgo -timeout 20m $(RUN_FLAGS) $(UNIT)
	SYSREEL_TEST_RACE=true go test -count=1 $(or $(RUN_FLAGS),-run '^Test($(RACE_TESTS))$$') ./test

# make test-vm [GUEST=6.1-arm64] [RUN=TestName] [FULL=1] [APPEND=preempt=full]
test-vm:
	@scripts/need $(VM_PACKAGES)
	$(VM) $(if $(FULL),-full) $(RUN_FLAGS)

# make vm-sh [GUEST=6.1-arm64] CMD='sysreel trace ls'
vm-sh: export SCRIPT := $(or $(value CMD),sysreel doctor)
vm-sh:
	@scripts/need $(VM_PACKAGES)
	@$(VM) -sh "$$SCRIPT"

linter: $(LINT)

lint: $(LINT)
	$(LINT) run --allow-parallel-runners
	cd $(PLUGIN) && $(LINT) run --allow-parallel-runners

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

vet:
	GOARCH=amd64 go vet -pgo=off ./...
	GOARCH=arm64 go vet -pgo=off ./...
	go vet -C $(PLUGIN)

generate:
	@scripts/need --lists $(GENERATE_PACKAGES)
	go generate ./...

check-generated:
	@scripts/need --lists $(GENERATE_PACKAGES)
	scripts/check-generated

pgo:
	scripts/pgo

# make bench [FIGURES=headline]
bench:
	@scripts/need $(BENCH_PACKAGES)
	go run -pgo=auto ./bench $(if $(FIGURES),-figures '$(FIGURES)')

# make stress [RUN=TestStressThreads]
# `make test` runs the same cases at a small size.
stress:
	@scripts/need $(PROGRAM_PACKAGES)
	SYSREEL_STRESS=full go test -count=1 -timeout 25m -v -run '$(or $(value RUN),^TestStress)' ./test

# make dist [ARCHES=amd64]
dist: $(NFPM)
	NFPM=$(NFPM) ARCHES='$(or $(ARCHES),amd64 arm64)' packaging/dist

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
