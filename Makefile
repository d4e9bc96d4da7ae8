PYTHON ?= python3
# The newest for which the pinned packages have wheels.
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
PINS := deploy/constraints.txt
# Tests spend much of their time waiting, so there are more processes than cores.
JOBS ?= $(shell n=$$(nproc 2>/dev/null || sysctl -n hw.ncpu); echo $$((n < 4 ? 2 * n : 8)))
# Without cached bytecode, every process that a test starts would compile Faust anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-system collect test-all test-newest test-compiled test-lowest test-models chaos bench bench-alone bench-stream bench-extraction bench-scale bench-sizes bench-peers bench-quick bench-reader lint format schemas pins

install: .venv/installed

# uv comes first, so that the other environments can be built while pip fills this one.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ayes needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint $(PINS) uv

.venv/installed: pyproject.toml $(PINS) | $(BIN)/uv
	AYES_BUILD=source $(BIN)/pip install --quiet --no-compile --constraint $(PINS) --editable '.[local,mcp,langgraph,dev]'
	touch $@

demo: install
	$(BIN)/ayes demo

test: install
	$(BIN)/pytest -n $(JOBS) -m "not system"

# Needs Chromium, Node.js, Prometheus with promtool, Docker Compose (but no engine) and the whole git history.
test-system: install
	$(BIN)/pytest -n 2 -m system

# Leaves the bytecode that each of the tests' processes would otherwise compile for itself.
collect: install
	$(BIN)/pytest --collect-only -qq >/dev/null

test-all: install
	$(BIN)/pytest -n $(JOBS)

# The fastest form: the compiled wheel, on the newest Python.
.venv-newest/installed: pyproject.toml $(PINS) hatch_build.py $(shell find workers schemas -type f ! -name '*.pyc') | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --no-python-downloads --python $(NEWEST_PYTHON) .venv-newest
	$(BIN)/uv pip install --quiet --python .venv-newest --constraint $(PINS) --refresh-package ayes '.[local,mcp,langgraph,dev]'
	.venv-newest/bin/ayes --version | grep compiled
	touch $@

# The tests that reach the compiled modules.
COMPILED := cases erasure explain gate_lists posts prefetch reading* recent record replay rulings runtime_parts \
	scheduler thread_* vote_*

test-newest: .venv-newest/installed
	.venv-newest/bin/pytest -n 2 -m "not system" $(COMPILED:%=tests/unit/test_%.py) \
		tests/kafka/test_threads.py tests/kafka/test_votes.py

test-compiled: .venv-newest/installed
	.venv-newest/bin/pytest -n $(JOBS) -m "not system"

# The lowest version of each direct dependency that pyproject.toml allows. The tests' tools come after those.
.venv-lowest/installed: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	AYES_BUILD=source $(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--editable '.[local,mcp,otel,langgraph]'
	$(BIN)/uv pip install --quiet --python .venv-lowest confluent-kafka hypothesis pytest pytest-asyncio pytest-xdist
	touch $@

# The commands, the schemas, the parsers and the extras, and a worker with its routes on Kafka.
test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest $(addprefix tests/unit/test_,command_line.py gate_schemas.py langgraph.py reading.py) \
		tests/kafka/test_agents.py tests/kafka/test_notices.py -m "not system"

# torch is large, so the real model has an environment of its own, which no other target needs.
.venv-models/installed: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-models
	AYES_BUILD=source $(BIN)/uv pip install --quiet --python .venv-models --editable '.[local,models,dev]'
	touch $@

test-models: .venv-models/installed
	.venv-models/bin/pytest tests/models/real_model.py

chaos: install
	$(BIN)/python -m tests.chaos --seed $(or $(SEED),1)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Quix Streams, a peer in the benchmarks, needs versions of its own.
.venv-quix/installed: benchmarks/peers/quix-requirements.txt
	$(PYTHON) -m venv .venv-quix
	.venv-quix/bin/pip install --quiet --requirement $<
	touch $@

# These parts time their answers, or are the headline, so nothing runs beside them.
ALONE := race forms commands latency gates gate-lists deadlines open-votes stalls failover reads dashboard

bench: install .venv-quix/installed .venv-newest/installed
	$(MAKE) --keep-going bench-alone bench-stream bench-extraction; missed=$$?; \
		$(MAKE) --keep-going --jobs 2 bench-scale bench-peers bench-sizes && exit $$missed

bench-alone:
	.venv-newest/bin/python -m benchmarks $(ALONE)
bench-stream:
	.venv-newest/bin/python -m benchmarks.sse
bench-extraction:
	$(BIN)/python -m benchmarks.extraction

# These measure memory, or CPU time in turns, so two can run at once.
bench-scale:
	.venv-newest/bin/python -m benchmarks scale
bench-sizes:
	.venv-newest/bin/python -m benchmarks thread-size processes purge export
# The Python peers and the last release run as source, so here Ayes does too.
bench-peers:
	$(BIN)/python -m benchmarks throughput votes indexes

bench-quick: install .venv-quix/installed
	@$(BIN)/python -m benchmarks --quick

bench-reader: .venv-models/installed
	.venv-models/bin/python -m benchmarks.models.reader $(or $(ARGUMENTS),$(error Name IBM's arguments_train.csv with ARGUMENTS=))

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

schemas: install
	$(BIN)/python schemas/generate.py
	$(BIN)/python schemas/reference.py

# Follows pyproject.toml, but for torch, and keeps the versions that still fit. For the newest: make pins UPGRADE=1
pins:
	$(BIN)/uv pip compile pyproject.toml $(addprefix --extra=,local mcp otel github langgraph dev) --python-version 3.11 \
		--quiet --no-header --no-annotate $(if $(UPGRADE),--upgrade) --output-file $(PINS)
