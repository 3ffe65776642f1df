import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.extent import LONG, SEED
from tests.services.deployment import need_sandbox


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, clean_env, side):
    """The disk is a small tmpfs in a mount namespace, so the whole story runs in there."""
    need_sandbox()
    (disk := tmp_path / "disk").mkdir()
    mounted = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64m small "$0" && exec "$@"',
    ]
    story = [sys.executable, "-m", "tests.faults.full_disk", side, tmp_path]
    variables = clean_env | {"FAULTS_LONG": "1" * LONG, "FAULTS_SEED": str(SEED)}
    done = subprocess.run([*mounted, disk, *story], cwd=Path(__file__).parents[2], env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
