# Needs Python 3.11 or later. uv is used where it is installed, and fetched into .tools/ where it isn't.
PYTHON ?= python3
PORT ?= 8000
UV := $(shell command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --frozen
SERVER_TESTS := $(wildcard tests/teams tests/seals tests/replays tests/metrics tests/archive tests/maintenance tests/faults/test_races.py)
# These start whole deployments or many runs, and would take `make test` well past ten minutes.
SLOW_TESTS := $(addprefix tests/server/test_,backup.py demo.py gitea.py installed.py services.py sign_on_in_a_browser.py witness.py) tests/faults/test_outages.py
SLOW_TESTS += $(addprefix tests/client/agents/test_,hooks.py outcomes.py sent_on.py)
SLOW_TESTS += $(addprefix tests/client/recording/,proxy/test_https.py proxy/test_loopback.py test_clouds.py)
SLOW_TESTS += tests/client/experiments/test_shell_agent.py
SLOW_TESTS += $(addprefix tests/client/rerun/test_,nested_sandbox.py sealed_view.py)
SLOW_TESTS += tests/manual/test_tasks.py
SLOW_TESTS += tests/client/capture/trace/test_nested.py
SLOW_TESTS += tests/client/rerun/test_tasks.py tests/client/recording/test_real_clients.py tests/faults/test_full_disk.py
PYTEST := $(RUN) pytest -n auto --maxprocesses 4 --dist loadfile

# Tests start Python hundreds of times, and each start would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-agents test-postgres test-roots faults bench lint

demo: | $(UV)
	$(RUN) --no-default-groups sealcase-server demo --port $(PORT)

test: | $(UV)
	$(PYTEST) $(addprefix --ignore=,$(SLOW_TESTS) tests/agents)

test-slow: | $(UV)
	$(PYTEST) $(SLOW_TESTS)

# Pinned releases of public coding agents, against a scripted model. The first run installs them.
test-agents: | $(UV)
	$(RUN) pytest -n auto --maxprocesses 4 tests/agents

# The server's tests again, on PostgreSQL and S3 in place of SQLite and local files.
test-postgres: | $(UV)
	$(if $(SERVER_TESTS),TEST_ON_SERVICES=1 $(RUN) pytest $(SERVER_TESTS))

# Seals on one Debian release and reruns on another. It needs root and debootstrap.
test-roots: | $(UV)
	$(RUN) pytest tests/roots

# The long form of tests/faults. To repeat a run, name its seed.
SEED ?= $(shell date +%s)
faults: | $(UV)
	TEST_ON_SERVICES=1 FAULTS_LONG=1 FAULTS_SEED=$(SEED) $(RUN) --group faults pytest tests/faults

bench: | $(UV)
	$(RUN) --group bench python -m benchmarks.client
	$(RUN) --group bench python -m benchmarks.sealed_system
	$(RUN) --group bench python -m benchmarks.session
	$(RUN) --group bench python -m benchmarks.comparing
	$(RUN) --group bench python -m benchmarks.claim_rates
	$(RUN) --group bench python -m benchmarks.recording
	$(RUN) --group bench python -m benchmarks.server
	$(RUN) --group bench python -m benchmarks.large_files
	$(RUN) --group bench python -m benchmarks.pages

lint: | $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv
