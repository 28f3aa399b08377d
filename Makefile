PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# A strict editable install is the one that mypy and import-linter can follow. It does not see new
# files, so every target installs again.
INSTALL = rm -rf build && $(BIN)/pip install -q -c constraints-dev.txt --config-settings editable_mode=strict -e
export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo test quick lint bench dev

demo: $(BIN)/pip
	$(INSTALL) .
	$(BIN)/stegokit demo -o demo --force

test: dev
	$(BIN)/pytest

quick: dev
	$(BIN)/pytest -m "not slow and not gpu"

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p stegokit
	$(BIN)/lint-imports --no-cache

bench: dev
	$(BIN)/pytest tests/bench/test_benchmarks.py --benchmark-enable

dev: $(BIN)/pip
	$(INSTALL) ".[dev]"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
