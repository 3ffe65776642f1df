"""The product's main job, told once and run against each kind of server."""

import re
import sys
import urllib.parse
import urllib.request
from contextlib import nullcontext

from tests.services.deployment import Machine

REPORT = """
import csv, pathlib, six
total = sum(int(row["cents"]) for row in csv.DictReader(open("orders.csv")))
pathlib.Path("total.txt").write_text(f"{total} by six {six.__version__}\\n")
print("total", total)
"""
LOTTERY = "import os; open('lottery.txt', 'w').write(os.urandom(16).hex())"


def tell(server, folder, workers=nullcontext):
    """`workers` starts what reruns, where that is not `serve` itself. It is started after the machine is gone."""
    agent = server.team("story")
    server.manage("create_user", "reader", "--team", "story", "--role", "lead", "--password-stdin", stdin="a password")
    assert _board(server) == ["no data"] * 4

    machine = _project(Machine(folder, agent))
    steady = machine.seal("--claim", "Q3 totals", "--", "python", "report.py")
    assert (machine.project / "total.txt").read_text() == "2249 by six 1.16.0\n"
    drifting = machine.seal("--claim", "A fair draw", "--", "python", "-c", LOTTERY)
    machine.wipe()

    with workers():
        reports = [agent.latest_rerun(steady), agent.latest_rerun(drifting)]
        assert [report["verdict"] for report in reports] == ["reproduced", "changed"], reports
        assert [report["isolation"] for report in reports] == ["sandbox", "sandbox"]
        assert [(each["path"], each["status"]) for each in reports[0]["outputs"]] == [("total.txt", "same")]
        assert [(each["path"], each["status"]) for each in reports[1]["outputs"]] == [("lottery.txt", "changed")]
        seals = [agent.get(f"seals/{steady}"), agent.get(f"seals/{drifting}")]
        assert [seal["conclusion"] for seal in seals] == ["verified", "needs_reverification"]
        assert seals[0]["env_snapshot"]["deps"] == {"six": "1.16.0"}
        assert Machine(folder, agent).sealcase("rerun", "--remote", steady[:12], check=False).returncode == 0

    assert _board(server) == ["50.0%", "50.0%", "100%", "0%"]
    assert "Damaged: 0" in server.manage("fsck")


def _project(machine):
    """A git repository with its own virtual environment, an uncommitted edit and an untracked script."""
    (machine.project / "orders.csv").write_text("id,cents\n1,1250\n2,899\n")
    (machine.project / ".gitignore").write_text(".venv/\n")
    machine.run("git", "init", "-q")
    machine.run("git", "add", ".")
    machine.run("git", "-c", "user.name=agent", "-c", "user.email=agent@example.invalid", "commit", "-qm", "Orders")
    (machine.project / "orders.csv").write_text("id,cents\n1,1250\n2,999\n")
    (machine.project / "report.py").write_text(REPORT)
    machine.run(sys.executable, "-m", "venv", "--without-pip", ".venv")
    machine.run(sys.executable, "-m", "uv", "pip", "install", "--python", ".venv/bin/python", "six==1.16.0")
    return machine


def _board(server):
    """Log in, and read the four figures."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    with browser.open(server.url) as login:
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', login.read().decode())[1]
    form = {"csrfmiddlewaretoken": token, "username": "reader", "password": "a password"}
    with browser.open(login.url, urllib.parse.urlencode(form).encode()) as board:
        html = board.read().decode()
    for asset in re.findall(r'(?:src|href)="(/static/[^"]+)"', html):
        browser.open(server.url + asset).close()
    return re.findall(r'class="figure[^"]*">([^<]+)<', html)
