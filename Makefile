# Every target sets up .venv by itself. Kubernetes comes from conda-forge on first use.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# JOBS=0 runs the tests in one process. A test file stays on one worker, so its fixtures are set up only once.
# Each worker may start a control plane of its own, which is why their number is capped.
JOBS ?= auto
PARALLEL := --numprocesses=$(JOBS) --maxprocesses=8 --dist=loadfile --no-loadscope-reorder

.PHONY: help install test test-unit lint demo bench generate image constraints

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "%-24s%s\n", $$1, $$2}'

install: $(INSTALLED) ## Set up .venv, with the schedaudit command in .venv/bin

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("schedaudit needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q operator
	@touch $@

test: $(INSTALLED) ## Run every test, those on a real control plane included (ARGS go to pytest)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-unit: $(INSTALLED) ## Run the tests that need no control plane
	$(BIN)/pytest $(PARALLEL) -m 'not controlplane' $(ARGS)

lint: $(INSTALLED) ## Run Ruff, mypy --strict and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED) ## Replay an incident under the operator (KEEP=1 leaves the cluster running)
	$(BIN)/python -m testbed.demo $(if $(KEEP),--keep)

bench: $(INSTALLED) ## Run the benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

generate: $(INSTALLED) ## Regenerate the CRDs, the chart's schema of a policy and the generated docs
	$(BIN)/python -m scripts.generate_crds
	$(BIN)/schedaudit rules -o markdown > docs/rules.md

image: $(INSTALLED) ## Build the operator's image and try it out
	$(BIN)/python -m testbed.image $(ARGS)

constraints: ## Pin the newest versions of all dependencies in constraints.txt
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable '.[dev]'
	build/constraints/bin/pip freeze --exclude-editable > constraints.txt

# The long differential runs. They keep the control plane's answers under build/, so a second run only compares.
.PHONY: differential-scheduler differential-templates differential-triggers

differential-scheduler: $(INSTALLED) ## Offer 10,000 random pods to kube-scheduler and the core (ARGS="--kubernetes 1.31")
	$(BIN)/python -m testbed.differential scheduler $(ARGS)

differential-templates: $(INSTALLED) ## Make pods of 600 random templates, really and in the core
	$(BIN)/python -m testbed.differential templates $(ARGS)

differential-triggers: $(INSTALLED) ## Play 780 triggers for real, and measure precision and recall
	$(BIN)/python -m testbed.differential triggers $(ARGS)
