BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 3 --dist loadgroup
COMPILE := uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
BIOME := npx --yes @biomejs/biome@2.6.12
export PYTHON
unexport MAKEFLAGS # Some tests run make.

.PHONY: help setup setup-tests demo test test-quick test-all test-agents lint bench lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' Makefile

setup: ## Make .venv, find or start a Docker engine, and make the base image
	@bash scripts/setup.sh

setup-tests: setup
	@bash scripts/setup-tests.sh

demo: setup ## Run the main job with no API key
	$(BIN)/harness run -m suite=basics agent=oracle,nop,builtin model=scripted/demo limits.max_turns=3 attempts=3

test: setup-tests ## Run the tests, against a real engine
	$(PYTEST) -m "not all_agents and not slow"

# These tests mostly wait, so they get more processes.
test-quick: ## Run the in-process tests and a few whole runs, in about a minute
	@test -x $(BIN)/pytest || $(MAKE) setup-tests
	$(PYTEST) -n 5 --quick -m "not all_agents and not slow"

test-all: setup-tests ## Run every test, with the slow cross-checks and every bundled agent
	$(PYTEST)

test-agents: setup-tests ## Test every bundled agent as its real binary
	$(PYTEST) tests/agents tests/wire/test_real_agents_translated.py

lint: setup-tests ## Run ruff and mypy, and Biome on the report's page
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIOME) ci --error-on-warnings

bench: setup-tests ## Time us, Inspect AI, Harbor and the bare Engine API on the same work
	$(BIN)/python benchmarks/peers.py

lock: ## Pin the dependencies again (needs uv)
	$(COMPILE) --extra dev -o requirements-dev.lock
	$(COMPILE) -c requirements-dev.lock -o requirements.lock
