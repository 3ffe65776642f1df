import pytest
from django.test import Client

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Gap, Streams
from sealcase.format.report import Cause, Output
from tests.services.samples import plain_seal, signed_seal

MARKUP = "<script>alert(1)</script>"


def text_of(client, url):
    answer = client.get(url)
    assert answer.status_code == 200
    return answer.content.decode()


@pytest.fixture
def addresses(agent, conclude):
    """Every page of a run in which each text is markup."""
    agent.upload(MARKUP.encode())
    sample = signed_seal(
        outputs={MARKUP.replace("/", ""): MARKUP.encode()},
        claim=MARKUP,
        labels={MARKUP: MARKUP},
        gaps=(Gap(MARKUP, MARKUP, MARKUP),),
        streams=Streams(stdout=digest_of(MARKUP.encode())),
    )
    run = agent.push(sample)
    outputs, causes = (Output(MARKUP, "changed", MARKUP, MARKUP, MARKUP),), (Cause(MARKUP, MARKUP, MARKUP),)
    rerun = conclude(run, "changed", outputs=outputs, causes=causes, stdout=MARKUP, stdout_diff=MARKUP, notes=(MARKUP,))
    pages = ["/teams/pricing/", "/teams/pricing/runs/", run.get_absolute_url(), rerun.get_absolute_url()]
    return pages, [f"{run.get_absolute_url()}seal/", f"/teams/pricing/files/{digest_of(MARKUP.encode())}/?name=a.html"]


def test_users_text_stays_text(addresses, browse_as):
    pages, downloads = addresses
    client = browse_as("lead")
    for url in pages:
        html = text_of(client, url)
        assert "&lt;script&gt;alert(1)" in html
        assert "<script>" not in html
    for url in downloads:
        assert client.get(url)["Content-Disposition"].startswith("attachment")


def test_pages_need_a_login_and_a_membership(addresses, browse_as, stranger):
    pages, downloads = addresses
    outsider = browse_as("lead", stranger.team)
    for url in pages + downloads:
        assert Client().get(url)["Location"].startswith("/login/?next=")
        assert outsider.get(url).status_code == 404
    assert "pricing" not in text_of(outsider, "/")


def test_the_rerun_page_shows_causes_by_layer_and_diffs(agent, conclude, browse_as):
    causes = (
        Cause("environment", "pandas", "2.2.3 was sealed, 2.3.0 ran"),
        Cause("artifact", "out.csv", "One row differs."),
        Cause("environment", "TZ", "It is unset."),
    )
    outputs = (Output("out.csv", "changed", "a" * 64, "b" * 64, "@@ -1 +1 @@\n-total,10\n+total,11\n"),)
    rerun = conclude(agent.whole_run(), "changed", causes=causes, outputs=outputs)
    html = text_of(browse_as("auditor"), rerun.get_absolute_url())
    order = ["<dt>environment", "2.3.0 ran", "It is unset", "<dt>artifact", '"removed">-total,10', '"added">+total,11']
    places = [html.index(text) for text in order]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"command": "npm test", "exit_code": 1}, "exit 1"),
        ({"command": "npm test"}, "never exited"),
        ({"entry_command": "true", "env_snapshot": {"deps": {"items": "1.4.2"}}}, "1.4.2"),
        (plain_seal({"a": b"a"}), "It waits for 2 files"),
        (plain_seal(artifact_seal=[{"path": "a", "source_inputs": [{}]}]), "no hash"),
    ],
)
def test_the_run_page_shows_every_kind_of_run(agent, browse_as, document, said):
    assert said in text_of(browse_as("auditor"), agent.seal(document).get_absolute_url())


def test_only_a_lead_reruns_and_resolves_from_the_page(agent, browse_as):
    run = agent.whole_run()
    url, form = run.get_absolute_url(), {"conclusion": "withdrawn", "note": "Wrong quarter."}
    auditor, lead = browse_as("auditor"), browse_as("lead")
    assert [auditor.post(url + action, form).status_code for action in ("reruns/", "resolve/")] == [403, 403]
    assert b"Waiting for a worker" in lead.post(url + "reruns/", follow=True).content
    assert b"Wrong quarter." in lead.post(url + "resolve/", form, follow=True).content
    assert agent.get(f"seals/{run.seal_id}").json()["conclusion"] == "withdrawn"
