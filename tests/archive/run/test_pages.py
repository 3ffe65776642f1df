from datetime import UTC, datetime

import pytest

from sealcase.format.gap_kinds import further_gaps
from sealcase.format.predicate import Gap
from sealcase.format.report import Cause, Output
from tests.services.pages import text_of, words_of
from tests.services.samples import plain_seal, signed_seal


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
        ({"command": "npm test", "git_head": "a" * 40, "dirty": True}, "with uncommitted changes"),
        ({"command": "npm test"}, "never exited"),
        ({"entry_command": "true", "env_snapshot": {"deps": {"items": "1.4.2"}}}, "1.4.2"),
        (plain_seal({"a": b"a"}), "It waits for 2 files"),
        (plain_seal(artifact_seal=[{"path": "a", "source_inputs": [{}]}]), "no hash"),
    ],
)
def test_the_run_page_shows_every_kind_of_run(agent, browse_as, document, said):
    assert said in text_of(browse_as("auditor"), agent.seal(document).get_absolute_url())


def test_the_pages_count_what_a_report_or_a_seal_does_not_list(agent, conclude, browse_as):
    outputs = (Output("out.csv", "changed", "a" * 64, "b" * 64),)
    rerun = conclude(agent.whole_run(), "changed", outputs=outputs, outputs_left_out={"changed": 99, "same": 2400})
    auditor = browse_as("auditor")
    assert "2,400 of 2,500 the same" in text_of(auditor, rerun.get_absolute_url())
    run = agent.seal(signed_seal(gaps=(Gap("network", "a:443", ""), further_gaps("network", 1200))).seal.document)
    assert "1,201 gaps" in text_of(auditor, run.get_absolute_url())


def test_the_rerun_page_says_what_it_took_for_an_artifact_to_be_the_same(agent, conclude, browse_as):
    output = Output("a-0102.zip", "same", "a" * 64, "b" * 64, masked=("container",), rerun_path="a-0103.zip")
    rerun = conclude(agent.whole_run(), "reproduced", outputs=(output,))
    page = browse_as("auditor").get(rerun.get_absolute_url())
    assert "a-0102.zip as a-0103.zip (masked: container)" in words_of(page)


def test_only_a_lead_reruns_and_resolves_from_the_page(agent, browse_as):
    run = agent.whole_run()
    url, form = run.get_absolute_url(), {"conclusion": "withdrawn", "note": "Wrong quarter."}
    auditor, lead = browse_as("auditor"), browse_as("lead")
    assert [auditor.post(url + action, form).status_code for action in ("reruns/", "resolve/")] == [403, 403]
    assert b"Waiting for a worker" in lead.post(url + "reruns/", follow=True).content
    assert b"Wrong quarter." in lead.post(url + "resolve/", form, follow=True).content
    assert agent.get(f"seals/{run.seal_id}").json()["conclusion"] == "withdrawn"


def test_a_conclusion_that_the_log_does_not_lead_to_is_called_edited(agent, conclude, browse_as):
    run, client = agent.whole_run(), browse_as("auditor")
    conclude(run, "changed")
    assert "was edited" not in text_of(client, run.get_absolute_url())
    agent.team.runs.update(conclusion="verified")
    assert "so the database was edited" in text_of(client, run.get_absolute_url())


def test_a_run_is_never_shown_as_finished_after_it_arrived(agent, browse_as, clock):
    clock.now = datetime(2026, 1, 4, 9, tzinfo=UTC)
    auditor = browse_as("auditor")
    said = words_of(auditor.get(agent.push(signed_seal()).get_absolute_url()))
    assert "Finished2026-01-04 09:00 UTC" in said
    assert "The seal says2026-01-05 10:00 UTC It can't have finished after it arrived" in said
    clock.advance(days=2)
    said = words_of(auditor.get(agent.push(signed_seal()).get_absolute_url()))
    assert "Finished2026-01-05 10:00 UTC" in said
    assert "The seal says" not in said
