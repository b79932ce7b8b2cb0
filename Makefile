# Every target sets up what it needs. `make help` lists them.

VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
# Passed to pytest, as in: make e2e ARGS="-k leader -x"
ARGS ?=

ifneq ($(shell id -u),0)
AS_ROOT := sudo env PYTHONDONTWRITEBYTECODE=1
endif

.PHONY: help demo test lint unit integration e2e slow older bench faults endurance compare suites format crds requirements
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

demo: $(READY) ## Run a Ray task on a real cluster in the sandbox (uses sudo)
	@$(AS_ROOT) $(BIN)/python -m e2e.demo

test: lint unit integration e2e ## All of the four below

lint: $(READY) ## Style, types and the order of the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: $(READY) ## Tests that need no server
	$(BIN)/pytest tests/unit $(ARGS)

integration: $(READY) ## Tests on a real API server
	$(BIN)/pytest tests/integration --numprocesses 3 --dist loadfile $(ARGS)

e2e: $(READY) ## Tests on real Ray in the sandbox (skipped without root)
	$(BIN)/pytest e2e/scenarios --verbose -m "not slow" $(ARGS)

slow: $(READY) ## The rarer scenarios on real Ray, which `make test` leaves out
	$(BIN)/pytest e2e/scenarios --verbose -m slow $(ARGS)

OLDER_RAY ?= 2.52.0 2.46.0
MAIN_SCENARIOS := $(patsubst %,e2e/scenarios/test_%.py,raycluster autoscaling rayjob raycronjob rayservice)

older: $(READY) ## The main scenarios on each Ray in OLDER_RAY
	failed=; for version in $(OLDER_RAY); do RAYCONTROLLER_RAY_VERSION=$$version \
		$(BIN)/pytest $(MAIN_SCENARIOS) --verbose -m "not slow and not latest_ray" $(ARGS) || failed=1; \
	done; test -z "$$failed"

bench: $(READY) ## Speed and memory; ARGS="--peer PATH" compares with KubeRay (uses sudo)
	$(AS_ROOT) $(BIN)/python -m e2e.bench $(ARGS)

faults: $(READY) ## A fault at every write; ARGS="--sample 1000" tries fewer (uses sudo)
	$(AS_ROOT) $(BIN)/python -m e2e.faults $(ARGS)

endurance: $(READY) ## Thirty minutes of churn; ARGS="--minutes 5" for less (uses sudo)
	$(AS_ROOT) $(BIN)/python -m e2e.endurance $(ARGS)

compare: $(READY) ## Our objects against KubeRay's; ARGS="FOLDER --peer PATH" (uses sudo)
	$(AS_ROOT) $(BIN)/python -m e2e.compare $(ARGS)

suites: $(READY) ## KubeRay's Go suites against both operators; see docs/reliability.md
	$(BIN)/python -m e2e.suites $(ARGS)

format: $(READY) ## Fix what ruff can fix
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

crds: $(READY) ## Generate config/crd and docs/api.md from the models
	$(BIN)/python -m raycontroller.api.generate

PIN = $(BIN)/uv pip compile --quiet --universal --no-annotate \
	--custom-compile-command "make requirements" $(ARGS)

requirements: $(READY) ## Pin what pyproject.toml asks for; ARGS=--upgrade takes newer versions
	$(PIN) pyproject.toml -o requirements/runtime.txt
	$(PIN) pyproject.toml --extra dev requirements/sandbox.in -c requirements/runtime.txt -o requirements/dev.txt
	$(PIN) requirements/build.in -o requirements/build.txt

$(BIN)/pip:
	@sh e2e/create-venv.sh $(VENV)

$(READY): pyproject.toml requirements/dev.txt | $(BIN)/pip
	@echo "==> Installing Python packages into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements/dev.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@
