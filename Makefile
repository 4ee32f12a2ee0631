PYTHON ?= python3

BIN := .venv/bin
# Stamps: each is as old as the installation that it stands for.
PROJECT := .venv/.project
DEV := .venv/.dev
AGENTS := .cache/agents/.installed

include tests/browser/tools.mk
include tests/fuzz/tools.mk
include tests/packaging/tools.mk
include tests/postgres/tools.mk

.DEFAULT_GOAL := run
.PHONY: run demo test test-commands test-properties test-team test-browser test-faults test-install test-postgres test-agents test-all lint bench sandbox-tools

run: $(PROJECT)
	$(BIN)/provevi up $(ARGS)

demo: $(PROJECT)
	$(BIN)/provevi demo $(ARGS)

test: $(DEV)
	$(BIN)/pytest -n auto -m 'not (commands or properties or team or browser or faults or install or agents)' $(ARGS)

test-commands: $(DEV)
	$(BIN)/pytest -n auto -m commands $(ARGS)

test-properties: $(DEV)
	$(BIN)/pytest -n auto -m properties $(ARGS)

test-team: $(DEV)
	$(BIN)/pytest -n auto -m team $(ARGS)

test-browser: chromium $(DEV) $(AXE)
	$(BIN)/pytest -n auto -m browser tests/browser $(ARGS)

test-faults: $(DEV)
	$(BIN)/pytest -m faults tests/faults $(ARGS)

test-install: $(DEV) $(NEWEST_PYTHON)
	NEWEST_PYTHON=$(NEWEST_PYTHON) $(BIN)/pytest -m install tests/packaging $(ARGS)

test-postgres: postgresql $(WEED) $(DEV)
	$(BIN)/python -m tests.postgres.servers $(BIN)/pytest -n auto --postgres $(ARGS)

test-agents: sandbox-tools $(DEV) $(AGENTS) phoenix tlog-check witness
	$(BIN)/pytest -n auto -m agents $(ARGS)

test-all: test test-commands test-properties test-team test-browser test-faults test-install test-postgres test-agents

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: sandbox-tools $(PROJECT)
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "provevi needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12" >&2; \
		exit 1; }
	$(PYTHON) -m venv .venv

$(PROJECT): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(DEV): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $(PROJECT) $@

# Claude Code is in its SDK's package for the platform. Of two, the first is the one for glibc.
$(AGENTS): tests/live/package.json
	@command -v npm >/dev/null || { echo "Install npm: the agents come from it." >&2; exit 1; }
	mkdir -p $(@D) .cache/bin
	cp $< $(@D)
	npm install --prefix $(@D) --no-audit --no-fund --no-package-lock --ignore-scripts
	set -- $(@D)/node_modules/@anthropic-ai/claude-agent-sdk-linux-*; \
		ln -sf "../../$$1/claude" .cache/bin/claude
	ln -sf ../../$(@D)/node_modules/.bin/codex .cache/bin/codex
	ln -sf ../../$(@D)/node_modules/.bin/copilot .cache/bin/copilot
	ln -sf ../../$(@D)/node_modules/.bin/gemini .cache/bin/gemini
	ln -sf "$$(node -p process.execPath)" .cache/bin/node
	@touch $@

sandbox-tools:
	@[ "$$(uname)" = Linux ] || { echo "The sandbox needs Linux namespaces." >&2; exit 1; }
	@PATH="$$PATH:/usr/sbin:/sbin"; \
	if command -v tmux >/dev/null && command -v ip >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq tmux iproute2; \
	else echo "Install tmux and iproute2: the sandbox needs them." >&2; exit 1; fi

include tests/live/phoenix.mk
include tests/anchors/tools.mk
