"""Builds the Dockerfile with buildah, and serves and reruns from the image, as its user and with no network.

No registry is asked: a Debian 12 root with Debian's Python 3.11 stands in for the base image.
"""

import json
import ssl
import subprocess
from pathlib import Path

import pytest

from benchmarks.containers import Container, index_variables
from benchmarks.roots import DEFAULT_CACHE, SYSTEM_PATH, Recipe, make_root, roots_problem
from tests.services.programs import need, unavailable

CHECKOUT = Path(__file__).parents[2]
BASE = Recipe(
    "python-image",
    "bookworm",
    ("python3", "python3-pip", "python-is-python3", "ca-certificates"),
    finish="rm -f /usr/lib/python3.11/EXTERNALLY-MANAGED",
)
# The image's own command comes as the arguments.
STORY = """
"$@" >/tmp/serve.log 2>&1 &
until grep -q "Sealcase is at" /tmp/serve.log; do kill -0 $! || { cat /tmp/serve.log >&2; exit 1; }; sleep 0.5; done
export SEALCASE_URL=http://127.0.0.1:8000
export SEALCASE_TOKEN=$(sealcase-server create_token --team pricing --role agent)
python - <<END
from urllib.request import urlopen
for path in ("healthz", "login/", "static/sealcase/base.css", "static/plotly/plotly.min.js"):
    urlopen("$SEALCASE_URL/" + path).read()
END
mkdir ~/project
cd ~/project
git init -q
echo 'require("fs").writeFileSync("total.txt", String(6 * 7))' >total.js
sealcase run -- node total.js
sealcase rerun --remote last --json >../steady.json
sealcase run -- sh -c 'od -An -N8 -tx8 /dev/urandom >draw.txt'
sealcase rerun --remote last --json >../drifting.json || true
sealcase-server fsck
"""


@pytest.fixture
def buildah(tmp_path):
    if problem := roots_problem():
        unavailable(problem)
    program = [need("buildah"), "--storage-driver=vfs", f"--root={tmp_path}/store", f"--runroot={tmp_path}/run"]

    def call(*words):
        variables = {"PATH": SYSTEM_PATH, "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
        done = subprocess.run([*program, *words], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    yield call
    # Each copy of the image takes about a gigabyte.
    call("rm", "--all")
    call("rmi", "--all", "--force")


def import_base(buildah):
    """Stores the stand-in under the name in the Dockerfile. It knows this machine's package index."""
    (name,) = {
        line.split()[1] for line in (CHECKOUT / "Dockerfile").read_text().splitlines() if line.startswith("FROM")
    }
    base = buildah("from", "scratch")
    buildah("add", base, make_root(BASE, DEFAULT_CACHE), "/")
    variables = index_variables() | {"PATH": SYSTEM_PATH}
    buildah("copy", base, ssl.get_default_verify_paths().cafile, variables["SSL_CERT_FILE"])
    settings = [f"--env={key}={value}" for key, value in variables.items() if "cache" not in key.lower()]
    buildah("config", *settings, base)
    buildah("commit", "--rm", "--disable-compression", base, f"docker.io/library/{name}")


def test_the_image_serves_and_reruns(buildah, tmp_path):
    import_base(buildah)
    buildah("bud", "--isolation=chroot", "--pull-never", "--disable-compression", "--tag=sealcase", CHECKOUT)
    config = json.loads(buildah("inspect", "--type=image", "sealcase"))["OCIv1"]["config"]
    root = Path(buildah("mount", buildah("from", "--pull-never", "sealcase")))
    (account,) = [line for line in (root / "etc/passwd").read_text().splitlines() if line.startswith(config["User"])]
    _, _, uid, _, _, home, _ = account.split(":")
    assert uid == "1000"
    assert not (root / "source").exists()

    container = Container(root, tmp_path / "layer", "sealcase", uid=int(uid))
    variables = dict(entry.split("=", 1) for entry in config["Env"]) | {"HOME": home}
    done = container.run(
        ["sh", "-ec", STORY, "story", *config["Entrypoint"], *config["Cmd"]], variables, config["WorkingDir"]
    )
    assert done.returncode == 0, done.stdout + done.stderr
    reports = [json.loads(container.path(f"{home}/{name}.json").read_text()) for name in ("steady", "drifting")]
    assert [report["verdict"] for report in reports] == ["reproduced", "changed"], reports
    assert [(report["isolation"], report["system"]) for report in reports] == [("sandbox", "sealed")] * 2
    assert "Damaged: 0" in done.stdout
