"""The examples of the reference pages, run as they are printed."""

import shlex
import subprocess
import sys

from tests.client.desk import SEALCASE
from tests.manual.pages import code


def shell(desk, *scripts):
    return desk.sh(f'sealcase() {{ {shlex.join(SEALCASE)} "$@"; }}\n' + "".join(scripts))


def test_the_sealing_page(desk):
    assert "made" in shell(desk, *code("docs/reference/sealing.md", "sh"))
    (program,) = code("docs/reference/sealing.md", "python")
    done = subprocess.run([sys.executable, "-c", program], cwd=desk.project, env=desk.variables, capture_output=True)
    assert b"artifact stdout changed" in done.stdout, done.stderr


def test_the_comparison_page(desk):
    desk.write(sealcase_toml=code("docs/reference/comparison.md", "toml")[0])
    assert desk.seal("true").predicate.comparison.tolerance[0].path == "metrics.json"
