import html
import re

import pytest

from archive.run.forge import ForgeLinks, forge_links
from sealcase.errors import UsageError
from sealcase.format.digest import digest_of
from sealcase_server import environment
from seals.models import Run
from seals.retention import purge
from tests.metrics.test_metrics import fractions
from tests.services.pages import bytes_of, table_of, text_of
from tests.services.samples import signed_seal

SHOP, BLOG = "github.com/acme/shop", "gitlab.example.com/acme/web/blog"


@pytest.fixture(params=[2048, 2], ids=["one block", "many blocks"])
def runs(request, agent, stranger, conclude, monkeypatch):
    for module in ("seals.changes", "metrics.tallies", "metrics.figures"):
        monkeypatch.setattr(f"{module}.BLOCK", request.param)

    def post(verdict, repository, branch, name, *models, **fields):
        fields |= {"source": {"repository": repository, "branch": branch, "pull_request": len(made) + 1}}
        fields |= {"session": {"id": f"s{len(made) // 2}", "agent": name}}
        if models:
            agent.upload(b"calls")
            fields["recording"] = {"sha256": digest_of(b"calls"), "models": list(models)}
        made.append(agent.whole_run(**fields))
        conclude(made[-1], verdict, scheduled=True)

    made = []
    post("reproduced", SHOP, "main", "codex", "large", "small")
    post("reproduced", SHOP, "fix", "codex", "large", labels={"job": "nightly"})
    post("changed", SHOP, "fix", "gemini", "small")
    post("blocked", BLOG, "main", "gemini")
    post("failed", None, None, None)
    stranger.whole_run(source={"repository": SHOP})
    return made


def reproduced_by(agent, query):
    shares = agent.get(f"teams/pricing/metrics?{query}").json()["breakdown"]
    rates = {share["value"]: share["replay_success_rate"] for share in shares}
    return {value: (rate["numerator"], rate["denominator"]) for value, rate in rates.items()}


def test_filters_and_breakdowns_equal_a_hand_count(agent, runs):
    assert fractions(agent) == [(2, 5), (1, 3), (5, 5), (0, 5)]
    assert fractions(agent, f"repository={SHOP}") == [(2, 3), (1, 3), (3, 3), (0, 3)]
    assert fractions(agent, "repository=git@github.com:acme/shop.git&branch=fix")[0] == (1, 2)
    assert fractions(agent, "model=small")[0] == (1, 2)
    assert fractions(agent, "model=large&agent=codex&label=job=nightly")[0] == (1, 1)
    assert fractions(agent, "agent=Codex") == [(0, 0)] * 4
    assert reproduced_by(agent, "by=repository") == {SHOP: (2, 3), BLOG: (0, 1), None: (0, 1)}
    assert reproduced_by(agent, "by=agent") == {"codex": (2, 2), "gemini": (0, 2), None: (0, 1)}
    assert reproduced_by(agent, "by=model") == {"large": (2, 2), "small": (1, 2), None: (0, 2)}
    assert reproduced_by(agent, "by=branch&model=small") == {"main": (1, 1), "fix": (0, 1)}


def test_a_command_counts_under_the_model_that_asked_for_it(agent):
    agent.push(signed_seal(model="large"))
    shares = agent.get("teams/pricing/metrics?by=model&days=36500").json()["breakdown"]
    assert [(share["value"], share["env_snapshot_coverage"]["denominator"]) for share in shares] == [("large", 1)]


def test_a_purged_run_keeps_its_counts_but_not_its_session(agent, runs):
    before = reproduced_by(agent, "by=model&agent=codex")
    purge.purge(runs[0], "a test", "")
    assert reproduced_by(agent, "by=model&agent=codex") == before
    assert [run["id"] for run in agent.get("seals?session=s0").json()["results"]] == [runs[1].seal_id]


@pytest.mark.parametrize("few", [2000, 0], ids=["rare values", "common values"])
def test_the_list_filters_by_each_part(agent, runs, monkeypatch, few):
    monkeypatch.setattr("seals.search.runs._FEW", few)

    def found(query):
        answer = agent.get(f"seals?{query}").json()
        assert answer["warnings"] == []
        return [run["source"]["pull_request"] for run in answer["results"]]

    assert found(f"repository=https://{SHOP}") == [3, 2, 1]
    assert found("branch=main&agent=gemini") == [4]
    assert found("model=small") == [3, 1]
    assert found("pull_request=2") == [2]
    assert found("session=s1") == [4, 3]
    (listed,) = agent.get("seals?pull_request=1").json()["results"]
    assert listed["source"] == {"repository": SHOP, "branch": "main", "pull_request": 1}
    assert listed["session"] == {"id": "s0", "agent": "codex"}
    assert listed["models"] == ["large", "small"]
    assert "Did you mean `repository`" in agent.get("teams/pricing/metrics?repositry=a").json()["warnings"][0]


def test_the_teams_page_breaks_the_metrics_down_and_each_rate_opens_its_rows(runs, browse_as):
    client = browse_as("auditor")
    page = text_of(client, "/teams/pricing/")
    assert re.findall('data-breakdown="([a-z]+)', page) == ["repository", "branch", "agent", "model"]
    link = re.search(r'href="([^"]*/unreproduced/[^"]*agent=gemini)"', page)[1]
    listed = text_of(client, html.unescape(link))
    assert 'data-total="2"' in listed
    assert listed.count("/reruns/") == 2
    narrowed = text_of(client, "/teams/pricing/?agent=codex")
    assert re.findall('data-breakdown="([a-z]+)', narrowed) == ["repository", "branch", "model"]
    assert "gemini" not in narrowed
    rows = table_of(bytes_of(client, "/teams/pricing/by/agent/?csv=1"))
    assert [(row["agent"], row["reproduced"]) for row in rows] == [("codex", "2"), ("gemini", "0"), ("", "0")]


def test_a_long_breakdown_has_pages_and_its_values_stay_text(agent, browse_as):
    for number in range(27):
        agent.whole_run(source={"branch": f"<b>{number:02}&" + "é" * 300 * (number == 26)})
    client = browse_as("auditor")
    first = text_of(client, "/teams/pricing/by/branch/")
    second = text_of(client, "/teams/pricing/by/branch/" + re.search('rel="next" href="([^"]+)', first)[1])
    assert re.findall(r"&lt;b&gt;(\d+)", first + second) == [f"{number:02}" for number in range(27)]
    longest = re.findall(r'href="(/teams/pricing/\?[^"]+)', second)[-1]
    assert "<b>1</b> run<" in text_of(client, html.unescape(longest))
    assert client.get("/teams/pricing/by/label/").status_code == 404


def test_a_run_shows_where_it_belongs(agent, browse_as):
    run = agent.whole_run(source={"repository": SHOP, "branch": "fix", "pull_request": 7}, git_head="a" * 40)
    client = browse_as("auditor")
    page = text_of(client, run.get_absolute_url())
    for path in ("", "/tree/fix", "/pull/7", f"/commit/{'a' * 40}"):
        assert f'href="https://{SHOP}{path}"' in page
    assert "acme/shop</span> <span>fix</span> <span>#7</span>" in text_of(client, "/teams/pricing/runs/?branch=fix")


@pytest.mark.parametrize(
    ("repository", "address", "branch", "pull_request"),
    [
        (BLOG, f"https://{BLOG}", "/-/tree/a/b%23c", "/-/merge_requests/7"),
        ("codeberg.org/acme/shop", "https://codeberg.org/acme/shop", "/src/branch/a/b%23c", "/pulls/7"),
        ("git.example.com/acme/shop", "http://git.example.com:3000/acme/shop", "/src/branch/a/b%23c", "/pulls/7"),
        ("code.example.com/acme/shop", "https://code.example.com/acme/shop", "", ""),
        ("github.com@example.com/acme/shop", "", "", ""),
        ("github.com/acme/../../x", "", "", ""),
        ("javascript:alert(1)//a/b", "", "", ""),
    ],
)
def test_links_follow_the_kind_of_forge(settings, monkeypatch, repository, address, branch, pull_request):
    monkeypatch.setenv("SEALCASE_FORGES", "gitea=http://git.example.com:3000/, github=https://hub.example.com")
    settings.FORGES = environment.forges()
    expected = ForgeLinks(address, branch and address + branch, pull_request and address + pull_request)
    assert forge_links(Run(repository=repository, branch="a/b#c", pull_request=7)) == expected


def test_a_misspelt_forge_is_refused(monkeypatch):
    monkeypatch.setenv("SEALCASE_FORGES", "git.example.com")
    with pytest.raises(UsageError, match="must look like gitea="):
        environment.forges()
