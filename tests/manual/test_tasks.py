"""The task pages, followed as they are printed. Those that start an agent are in `tests/agents/test_manual.py`."""

import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.agents.network import Network, NoNamespace
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE, PROJECT
from tests.client.desk import Desk
from tests.manual.reader import URL, Reader
from tests.services.deployment import need_sandbox
from tests.services.processes import wait_for
from tests.services.programs import unavailable

pytestmark = pytest.mark.needs("curl", "git", "unshare", "nsenter")


@pytest.fixture
def reader(tmp_path):
    """Someone in a repository whose one test passes."""
    need_sandbox()
    desk = Desk(tmp_path, sys.prefix, tmp_path / "reruns")
    # Nothing that names a package index or a proxy, since there is no network.
    desk.variables = {name: desk.variables[name] for name in ("HOME", "LANG", "PATH", "TMPDIR")}
    desk.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    desk.put(desk.home / ".gitconfig", "[user]\nname = dev\nemail = dev@example.org\n[init]\ndefaultBranch = main\n")
    for name, content in PROJECT.items():
        desk.put(name, content.replace(BROKEN_LINE, FIXED_LINE))
    desk.commit()
    try:
        network = Network()
    except NoNamespace as error:
        unavailable(str(error))
    with network, Reader(desk, network) as reader:
        yield reader


def a_verified_run(reader):
    """Starts a server with one run, which wrote `totals.txt`. Returns its id."""
    reader.start_server()
    reader.register_key()
    reader.sh("SEALCASE_AGENT=gemini sealcase run --claim 'Q3 totals' -- sh -c 'wc -l cart.py > totals.txt'")
    (run,) = reader.api("seals")["results"]
    wait_for(lambda: reader.api(f"seals/{run['id']}")["conclusion"] == "verified", "the scheduled rerun")
    return run["id"]


def test_gate_a_merge(reader):
    reader.open("docs/gate-a-merge.md")
    reader.follow(until="sealcase push")
    reader.start_server()
    assert "BEGIN PUBLIC KEY" in reader.follow(until="git clone")
    assert "NOT TRUSTED" in reader.sh("SEALCASE_HOME=$(mktemp -d) sealcase check --base main  # exits 8")
    reader.register_key()
    reader.follow()


def test_read_the_board(reader):
    a_verified_run(reader)
    reader.open("docs/read-the-board.md")
    assert "gemini" in reader.follow()


def test_audit_a_run(reader):
    seal_id = a_verified_run(reader)
    reader.sh(f"export SEALCASE_HOME=$(mktemp -d) SEALCASE_TOKEN={reader.token('auditor')}")
    reader.typed["3d6db884cc44"] = seal_id[:12]
    reader.open("docs/audit-a-run.md")
    log_key = reader.follow(until="sealcase verify").partition("\nKey ")[2].split()[0]

    reader.sh("kill %1; wait; export SEALCASE_HOME=$(mktemp -d)")
    reader.typed["--log-key KEY"] = f"--log-key {log_key}"
    reader.follow()

    assert (reader.desk.project / "as-it-was/cart.py").exists()
    assert not (reader.desk.project / "as-it-was/totals.txt").exists()


def test_run_a_server(reader):
    public_url = "https://sealcase.example.com"
    reader.start_provider(public_url)
    reader.open("docs/run-a-server.md")
    reader.follow()

    assert (reader.desk.home / "backups/monday/sealcase.sqlite3").exists()
    from_a_proxy = "-H 'Host: sealcase.example.com' -H 'X-Forwarded-Proto: https'"
    at_provider = reader.sh(f"curl -fsS {from_a_proxy} -o /dev/null -w '%{{redirect_url}}' {URL}/login/sso/")
    assert parse_qs(urlsplit(at_provider).query)["redirect_uri"] == [f"{public_url}/login/sso/callback/"]
    assert "/interaction/" in reader.browse("bo", at_provider)[0]


def test_my_run_did_not_reproduce(reader):
    reader.open("docs/troubleshooting.md")
    assert "cart.py" in reader.follow()
