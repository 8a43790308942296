# Each target sets up the virtual environment that it needs. Kubernetes is downloaded from conda-forge on first use.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# JOBS=0 runs the tests in one process. A test file stays on one worker, so its fixtures are set up only once.
# Each worker may start a control plane of its own, which is why their number is capped.
JOBS ?= auto
PARALLEL := --numprocesses=$(JOBS) --maxprocesses=8 --dist=loadfile --no-loadscope-reorder

.PHONY: help install test test-unit test-newest test-lowest equivalence certainty lint demo bench faults generate screenshot image constraints

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-28s%s\n", $$1, $$2}'

install: $(INSTALLED) ## Set up .venv, with the schedaudit command in .venv/bin

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("schedaudit needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q operator
	@touch $@

test: $(INSTALLED) ## Run all tests in parallel, including those on a real control plane (ARGS go to pytest)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-unit: $(INSTALLED) ## Run the tests that need no control plane
	$(BIN)/pytest $(PARALLEL) -m 'not controlplane' $(ARGS)

test-newest: ## Run the unit tests with the newest dependencies that pyproject.toml allows
	$(call test-with,highest)

test-lowest: ## Run the unit tests with the lowest direct dependencies that pyproject.toml allows
	$(call test-with,lowest-direct)

# The argument is a resolution strategy of uv. It applies to the product's dependencies, and not to the test tools.
define test-with
	$(PYTHON) -m venv --clear build/$@
	build/$@/bin/pip install --quiet uv
	build/$@/bin/uv pip compile --quiet --python build/$@ --resolution $(1) pyproject.toml --output-file build/$@/versions.txt
	build/$@/bin/uv pip install --quiet --python build/$@ --constraints build/$@/versions.txt --editable '.[test]'
	build/$@/bin/pytest $(PARALLEL) -m 'not controlplane' $(ARGS)
endef

FIRST ?= 1000
SEEDS ?= 40

equivalence: $(INSTALLED) ## Compare the shortcuts with the exact mode on 150 to 300 nodes (FIRST=1000 SEEDS=40)
	EQUIVALENCE_FIRST=$(FIRST) EQUIVALENCE_SEEDS=$(SEEDS) $(BIN)/pytest --timeout=0 -rP tests/simulation/test_large_equivalence.py $(ARGS)

certainty: $(INSTALLED) ## Fill in what a snapshot cannot show, and check that certain findings stay (FIRST=1000 SEEDS=40)
	CERTAINTY_FIRST=$(FIRST) CERTAINTY_SEEDS=$(SEEDS) $(BIN)/pytest --timeout=0 -s tests/autoscaler/test_certainty.py $(ARGS)

lint: $(INSTALLED) ## Run Ruff, mypy --strict and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED) ## Reproduce an incident on a local cluster with the operator (KEEP=1 leaves the cluster running)
	$(BIN)/python -m testbed.demo $(if $(KEEP),--keep)

bench: $(INSTALLED) ## Run the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

faults: $(INSTALLED) ## Inject faults into real clusters, and check root causes and first fixes (ARGS="--seeds 0-9")
	$(BIN)/python -m testbed.faults $(ARGS)

generate: $(INSTALLED) ## Regenerate the CRDs, the chart's values schema, the read permissions, docs/policy.md and docs/rules.md
	$(BIN)/python -m scripts.generate_crds
	$(BIN)/schedaudit rules -o markdown > docs/rules.md

screenshot: $(INSTALLED) ## Take the README's picture of the HTML page again (needs Chromium)
	$(BIN)/python -m scripts.screenshot

image: $(INSTALLED) ## Build the operator's image and test it on a local control plane
	$(BIN)/python -m testbed.image $(ARGS)

constraints: ## Pin the newest versions of all dependencies in constraints.txt
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable '.[dev]'
	build/constraints/bin/pip freeze --exclude-editable > constraints.txt

# The long differential tests store the control plane's answers under build/ for the next run.
.PHONY: differential-scheduler differential-templates differential-triggers differential-evictions differential-pod-security differential-devices differential-scenarios

differential-scheduler: $(INSTALLED) ## Compare with kube-scheduler on 10,000 random pods (ARGS="--kubernetes 1.31")
	$(BIN)/python -m testbed.differential scheduler $(ARGS)

differential-templates: $(INSTALLED) ## Compare with the API server's admission on 600 random pod templates
	$(BIN)/python -m testbed.differential templates $(ARGS)

differential-triggers: $(INSTALLED) ## Apply 780 triggers to real clusters, and measure precision and recall
	$(BIN)/python -m testbed.differential triggers $(ARGS)

differential-evictions: $(INSTALLED) ## Compare with the Eviction API on 500 random sets of workloads and budgets
	$(BIN)/python -m testbed.differential evictions $(ARGS)

differential-pod-security: $(INSTALLED) ## Compare with Pod Security admission on 500 random pods
	$(BIN)/python -m testbed.differential pod_security $(ARGS)

differential-devices: $(INSTALLED) ## Compare with the scheduler's device allocation on 1,000 random pods with claims
	$(BIN)/python -m testbed.differential devices $(ARGS)

differential-scenarios: $(INSTALLED) ## Play 200 random upgrades, removals and failures on real clusters, and compare with simulate
	$(BIN)/python -m testbed.differential scenarios $(ARGS)
