# Each target creates its environment with uv, from .python-version and the versions in uv.lock.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
DATA ?= data

# The uv on PATH if it runs, which a pyenv shim may not; otherwise one that is installed in .venv-uv.
UV := $(shell uv --version > /dev/null 2>&1 && echo uv || echo '"$(CURDIR)/.venv-uv/$(BIN)/uv"')
# Unlike pip, uv compiles no bytecode by default, which would slow the first start of each command.
SYNC := $(UV) sync --quiet --frozen --compile-bytecode
# Ignoring the user's configuration keeps private mirrors out of uv.lock.
LOCK := $(UV) lock --no-config --default-index https://pypi.org/simple
DEMO := .venv-demo/$(BIN)
DEV := .venv/$(BIN)

# Find or download the Python that $(1)/.python-version names.
require_python = cd $(1) && { $(UV) python find || $(UV) python install --no-bin; } > /dev/null 2>&1 || { \
	echo "Python $$(cat .python-version) was not found and could not be downloaded: install it from https://www.python.org/downloads/" >&2; \
	exit 1; }

.PHONY: demo test bench bench-env lock check-lock python uv

demo: python
	UV_PROJECT_ENVIRONMENT=.venv-demo $(SYNC)
	mkdir -p out
	$(DEMO)/baobian predict -t "物流很快，很满意" "噪音太大，不推荐" "Far too noisy"
	$(DEMO)/baobian train examples/reviews.csv -o out/shop.baobian
	$(DEMO)/baobian predict examples/reviews.csv -m out/shop.baobian -o out/labelled.xlsx
	$(DEMO)/baobian report examples/reviews.csv -m out/shop.baobian -o out/report.html

test: python
	UV_PROJECT_ENVIRONMENT=.venv $(SYNC) --all-extras --group test
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports
	$(DEV)/pytest

bench: bench-env
	$(DEV)/python -m benchmarks "$(DATA)" $(ARGS)

# fastText and gensim get their own environment, on an older Python.
bench-env: python
	@$(call require_python,benchmarks/peers)
	UV_PROJECT_ENVIRONMENT=.venv $(SYNC) --directory benchmarks/peers
	UV_PROJECT_ENVIRONMENT=.venv $(SYNC) --all-extras --group bench

# After changing a dependency. ARGS=--upgrade moves every version to the latest that the bounds allow.
lock: python
	$(LOCK) $(ARGS)

check-lock: python
	$(LOCK) --check --quiet

python: uv
	@$(call require_python,.)

# Python starts outside the checkout, because a pyenv shim fails where .python-version names a missing version.
uv:
	@$(UV) --version > /dev/null 2>&1 || { \
		cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.venv-uv" && \
		"$(CURDIR)/.venv-uv/$(BIN)/python" -m pip install --only-binary :all: "uv>=0.14"; } > /dev/null 2>&1 || { \
		echo "uv was not found and $(PYTHON) could not install it: install uv from https://docs.astral.sh/uv/" >&2; \
		exit 1; }
