PYTHON ?= python3
CUDA_VERSION ?= 13.1
BIN := .venv/bin
# Most of what pip installs is never imported, so the rest is compiled when it is first used.
INSTALL := $(BIN)/pip install --quiet --no-compile --editable
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build test test-all test-outside lint bench clean

build: .venv/installed
	$(BIN)/cudagen build --cuda-version $(CUDA_VERSION) --library driver --library nvrtc $(ARGS)

test: .venv/installed-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-all: .venv/installed-test .venv/installed-shipping
	$(BIN)/pytest -n auto --dist worksteal -m "" $(ARGS)

test-outside: .venv/installed-test
	PYTHONPATH=$(CURDIR)/tests $(BIN)/python -m outside.main $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(BIN):$$PATH" cython-lint templates/runtime/*.p[xy][dx] templates/runtime/*/*.pxi

bench: .venv/installed-test
	PYTHONPATH=tests $(BIN)/python benchmarks/main.py $(ARGS)

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@ .venv/installed
