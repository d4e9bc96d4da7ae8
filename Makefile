PYTHON ?= python3
BIN := .venv/bin
PINS := deploy/constraints.txt

.PHONY: install demo test chaos lint format pins

install: .venv/installed

.venv/installed: pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ayes needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint $(PINS) --editable '.[local,dev]'
	touch $@

demo: install
	$(BIN)/ayes demo

test: install
	$(BIN)/pytest

chaos: install
	$(BIN)/python -m tests.chaos --seed $(or $(SEED),1)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# Follows pyproject.toml and keeps the versions that still fit. For the newest: make pins UPGRADE=1
pins:
	$(BIN)/uv pip compile pyproject.toml --all-extras --python-version 3.11 \
		--quiet --no-header --no-annotate $(if $(UPGRADE),--upgrade) --output-file $(PINS)
