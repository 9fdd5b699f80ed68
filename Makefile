# Each target first sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
PORT ?= 8000
JOBS ?= 2
BIN := .venv/bin
EXAMPLE := build/first-plan

.PHONY: run test lint bench kernels

run: kernels
	rm -rf $(EXAMPLE)
	head -n 2 models/surefoot_models/heloc/applicants.csv \
		| $(BIN)/surefoot generate heloc - --delta 0.02 --certificates $(EXAMPLE)
	$(BIN)/surefoot verify heloc $(EXAMPLE) --brief
	$(BIN)/surefoot serve --port $(PORT)

test: .venv/has-test kernels
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n $(JOBS) --dist worksteal $(ARGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: .venv/has-bench kernels
	$(BIN)/python -m benchmarks.check $(ARGS)

# Compiled once here, and not by each test process or server worker at the same time.
kernels: .venv/has-surefoot
	$(BIN)/surefoot compile

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Surefoot needs Python 3.11: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/has-surefoot: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-%: .venv/has-surefoot
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
