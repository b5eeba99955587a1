# Every target makes the virtual environment first, if it is missing or out of date.
# `demo` installs only frontierbolt in it. The others add the extras and the development tools.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready

.PHONY: demo test test-slow test-cluster test-faults test-install test-bench chaos bench lint format generated

demo: $(INSTALLED)
	$(BIN)/frontierbolt crawl --demo

test: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal -m "not slow and not cluster and not install" $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -n 3 --dist worksteal -m "slow and not bench" $(ARGS)

test-cluster: $(READY)
	$(BIN)/python tests/cluster/isolated.py $(ARGS)

test-faults: $(READY)
	$(BIN)/python tests/cluster/isolated.py -m faults $(ARGS)

test-install: $(READY)
	$(BIN)/pytest -m install $(ARGS)

test-bench: $(READY)
	$(BIN)/pytest -m bench $(ARGS)

chaos: $(READY)
	$(BIN)/python tests/chaos/run.py $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/stubs.py --check
	$(BIN)/python scripts/settings_reference.py --check
	$(BIN)/python scripts/record_reference.py --check

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

generated: $(READY)
	$(BIN)/python scripts/stubs.py
	$(BIN)/python scripts/settings_reference.py
	$(BIN)/python scripts/record_reference.py

$(INSTALLED): PACKAGE := .
$(READY): PACKAGE := .[dev]
$(INSTALLED) $(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '$(PACKAGE)'
	$(BIN)/python -m compileall -q src/frontierbolt  # as pip does for a wheel
	@touch $(INSTALLED) $@
