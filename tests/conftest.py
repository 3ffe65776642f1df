import pytest
from hypothesis.internal.conjecture import providers

from tests.services.processes import clean_environment
from tests.services.programs import need

pytest_plugins = ["tests.services.fixtures"]

# Hypothesis draws on the constants of whichever modules a process has imported, so even with `derandomize` a test's
# examples would depend on the tests before it. There is no setting for this.
providers._get_local_constants = providers.Constants


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*programs): skip without these programs; in CI, fail")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            need(program)


@pytest.fixture
def clean_env(tmp_path):
    """An environment for running the product, with a home of its own."""
    return clean_environment(tmp_path / "home")
