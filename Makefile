# Each target sets up .venv first, with the versions in constraints.txt. PYTHON=... chooses the interpreter.
SUPPORTED = import sys; sys.exit(not sys.version_info >= (3, 14))
PYTHON ?= $(shell for name in python$$(cat .python-version) python3 python3.14; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
BIN = .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python train.py
	$(BIN)/python evaluate.py benchmarks=sample
	$(BIN)/msemb senses word=interest

test: .venv/installed
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt .python-version
	$(if $(PYTHON),,$(error msemb needs Python 3.15; name its interpreter with PYTHON=PATH))
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
