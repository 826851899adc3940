PYTHON ?= python3
CUDA_VERSION ?= 13.1
BIN := .venv/bin

.PHONY: build test test-all test-outside lint bench clean

build: .venv/installed
	$(BIN)/cudagen build --cuda-version $(CUDA_VERSION) $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-all: .venv/installed-shipping
	$(BIN)/pytest -n auto --dist worksteal -m "" $(ARGS)

test-outside: .venv/installed-dev
	PYTHONPATH=$(CURDIR)/tests $(BIN)/python -m outside.main $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(BIN):$$PATH" cython-lint templates/runtime/*.p[xy][dx] templates/runtime/*/*.pxi

bench: .venv/installed-dev
	PYTHONPATH=tests $(BIN)/python benchmarks/main.py $(ARGS)

clean:
	rm -rf .venv

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/installed-shipping: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[shipping]'
	touch $@
