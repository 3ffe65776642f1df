"""The programs that tests need beside Python. Without one a test is skipped, but in CI it fails."""

import os
import shutil
from glob import glob

import pytest

# Debian keeps PostgreSQL's programs off the path, and `.ci/run` installs into the last folder.
_ALSO = [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), "/opt/sealcase-tools/bin"]


def need(program):
    """The program's path."""
    found = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *_ALSO]))
    return found or unavailable(f"{program} is not installed")


def unavailable(reason):
    if os.environ.get("TEST_REQUIRE_SERVICES"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
