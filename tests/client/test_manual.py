"""The manual's examples, run as they are printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.desk import SEALCASE
from tests.services.deployment import deployed

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def shell(desk, *scripts):
    return desk.sh(f'sealcase() {{ {shlex.join(SEALCASE)} "$@"; }}\n' + "".join(scripts))


@pytest.mark.needs("curl")
def test_the_readme_gets_a_newcomer_to_a_verified_run(desk, tmp_path_factory):
    _, _, offline, _, remote, curl = blocks("README.md")
    assert "reproduced" in shell(desk, offline)
    with deployed(tmp_path_factory.mktemp("server")) as server:
        agent = server.team("pricing")
        desk.variables.update(SEALCASE_URL=server.url, SEALCASE_TOKEN=agent.token)
        shell(desk, remote)
        assert agent.get(f"seals/{desk.last().id}")["conclusion"] == "verified"
        assert '"missing"' in shell(desk, f"cd {shlex.quote(str(CHECKOUT))}\n", curl)


def test_the_agents_page(desk):
    assert "made" in shell(desk, *blocks("docs/agents.md"))
    (program,) = blocks("docs/agents.md", "python")
    done = subprocess.run([sys.executable, "-c", program], cwd=desk.project, env=desk.variables, capture_output=True)
    assert b"artifact stdout changed" in done.stdout, done.stderr


def test_the_reruns_page(desk):
    desk.write(sealcase_toml=blocks("docs/comparison.md", "toml")[0])
    printed = shell(desk, blocks("docs/reruns.md")[0])
    assert "[nondeterminism] draw.txt" in printed
    assert printed.endswith("exit 1\nsealcase.toml\n")
    assert desk.last().predicate.comparison.tolerance[0].path == "metrics.json"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor and path.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        broken += [f"{target}#{anchor}"] if not path.exists() or (anchor and anchor not in anchors) else []
    assert broken == []
