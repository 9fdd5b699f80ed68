# Each target first sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
PORT ?= 8000
JOBS ?= 2
BIN := .venv/bin
EXAMPLE := build/first-plan
LOWEST := build/lowest
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(1)/pytest -q -n $(JOBS) --dist worksteal $(ARGS)

.PHONY: run test test-lowest lint bench kernels

run: kernels
	rm -rf $(EXAMPLE)
	head -n 2 models/surefoot_models/heloc/applicants.csv \
		| $(BIN)/surefoot generate heloc - --delta 0.02 --certificates $(EXAMPLE)
	$(BIN)/surefoot verify heloc $(EXAMPLE) --brief
	$(BIN)/surefoot serve --port $(PORT)

test: .venv/has-test kernels
	$(call PYTEST,$(BIN))

# Another numba would overwrite the kernels that are cached beside the sources.
test-lowest: export NUMBA_CACHE_DIR := $(abspath $(LOWEST))/kernels
test-lowest: $(LOWEST)/has-test
	$(LOWEST)/bin/surefoot compile
	$(call PYTEST,$(LOWEST)/bin)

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

# Each dependency at the lowest version that pyproject.toml allows, and the test tools at the newest that fit those.
# gurobipy stays new as well, since the licence inside an old release has expired.
$(LOWEST)/has-test: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps pyproject.toml \
		--extra dask --extra postgres --output-file $(LOWEST)/floors.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/floors.txt --editable '.[test]'
	touch $@
