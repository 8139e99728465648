VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$p -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$p && break; done)

# As pip does, so that tests and benchmarks can install behind a company's proxy.
export UV_SYSTEM_CERTS := 1

.PHONY: run demo test lint bench bench-workflows bench-definitions bench-agents bench-scale bench-forecast chaos upgrade model screenshots lock

run: $(VENV)/.run
	@exec $(BIN)/rota up $(ARGS)

demo: $(VENV)/.run
	@exec $(BIN)/rota up --demo $(ARGS)

# Tests of real processes spend much of their time waiting, so three at once suit two cores.
test: $(VENV)/.dev
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.lateness $(ARGS)

bench-workflows: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.workflows $(ARGS)

bench-definitions: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.definitions $(ARGS)

bench-agents: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.agents $(ARGS)

bench-scale: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.scale $(ARGS)

bench-forecast: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.forecast $(ARGS)

chaos: $(VENV)/.dev
	$(BIN)/python -m tests.faults.chaos $(ARGS)

upgrade: $(VENV)/.dev
	$(BIN)/python -m tests.faults.upgrade $(ARGS)

screenshots: $(VENV)/.dev
	$(BIN)/python -m tests.support.screenshots

SEEDS ?= 0-299
model: $(VENV)/.dev
	MODEL_SEEDS=$(SEEDS) $(BIN)/pytest -n 2 tests/scheduler/workflow/test_model.py $(ARGS)

# requirements.txt ends with ".", so that a platform which installs it gets the rota command too.
PINS := grep -vxF . requirements.txt

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-annotate --custom-compile-command 'make lock'
lock: $(VENV)/.dev
	$(PINS) > $(VENV)/pins.txt
	$(LOCK) -o $(VENV)/pins.txt
	$(LOCK) --extra dev -c $(VENV)/pins.txt -o tests/requirements.txt
	{ cat $(VENV)/pins.txt; echo .; } > requirements.txt

$(BIN)/pip:
	@test -n "$(PYTHON)" || { \
		echo "Rota needs Python 3.11 or newer with its venv module, and none is on PATH."; \
		echo "  Debian, Ubuntu: sudo apt install python3 python3-venv"; \
		echo "  macOS:          brew install python"; \
		echo "  Elsewhere:      https://www.python.org/downloads/"; \
		echo "To name one yourself: make run PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing Rota's libraries into $(VENV) ..."
	@$(PINS) > $(VENV)/pins.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check -r $(VENV)/pins.txt -e .
	@touch $@

$(VENV)/.dev: tests/requirements.txt $(VENV)/.run
	@echo "Installing the test tools into $(VENV) ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -r tests/requirements.txt
	@touch $@
