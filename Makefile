# Needs Python 3.11 or later. uv is used where it is installed, and fetched into .tools/ where it isn't.
PYTHON ?= python3
PORT ?= 8000
UV := $(shell command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --frozen
SERVER_TESTS := $(wildcard tests/teams tests/seals tests/replays tests/metrics)

.PHONY: demo test test-postgres lint

demo: | $(UV)
	$(RUN) --no-default-groups sealcase-server demo --port $(PORT)

test: | $(UV)
	$(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

# The server's tests again, on PostgreSQL and S3 in place of SQLite and local files.
test-postgres: | $(UV)
	$(if $(SERVER_TESTS),TEST_ON_SERVICES=1 $(RUN) pytest $(SERVER_TESTS))

lint: | $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv
