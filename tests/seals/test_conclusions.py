import pytest

from sealcase.format.report import Output
from tests.services.samples import signed_seal

DOUBTED = "needs_reverification"


def resolve(api, run, conclusion, note="Looked at it."):
    answer = api.post(f"seals/{run.seal_id}/resolutions", {"conclusion": conclusion, "note": note})
    run.refresh_from_db()
    return answer


@pytest.mark.parametrize(
    ("verdicts", "conclusion", "flaky", "trust"),
    [
        ("", "unverified", False, "unsigned"),
        ("reproduced", "verified", False, "witnessed"),
        ("blocked error", "unverified", False, "unsigned"),
        ("blocked reproduced error", "verified", False, "witnessed"),
        ("changed", DOUBTED, False, "unsigned"),
        ("reproduced failed", DOUBTED, False, "unsigned"),
        ("changed reproduced reproduced", DOUBTED, True, "unsigned"),
    ],
)
def test_verdicts_move_the_conclusion(agent, conclude, verdicts, conclusion, flaky, trust):
    run = agent.push(signed_seal())
    for verdict in verdicts.split():
        conclude(run, verdict)
    shown = agent.get(f"seals/{run.seal_id}").json()
    assert (shown["conclusion"], shown["flaky"], shown["trust"]) == (conclusion, flaky, trust)


def test_a_lead_verifies_only_after_a_rerun_that_reproduced(lead, conclude):
    run = lead.whole_run()
    assert resolve(lead, run, "verified").json()["code"] == "not_reproduced"
    conclude(run, "reproduced")
    conclude(run, "changed")
    assert (resolve(lead, run, "verified").status_code, run.conclusion) == (409, DOUBTED)
    conclude(run, "reproduced")
    assert (resolve(lead, run, "verified").status_code, run.conclusion) == (201, "verified")
    (kept,) = lead.get(f"seals/{run.seal_id}/resolutions").json()["results"]
    assert (kept["conclusion"], kept["note"]) == ("verified", "Looked at it.")


def test_accepting_a_difference_covers_that_difference_alone(lead, conclude):
    run = lead.whole_run()
    conclude(run, "changed", outputs=(Output("stamp.txt", "changed", "a", "b"),))
    resolve(lead, run, "accepted")
    conclude(run, "changed", outputs=(Output("stamp.txt", "changed", "a", "c"),))
    assert run.conclusion == "accepted"
    conclude(run, "changed", outputs=(Output("totals.csv", "changed", "a", "c"),))
    assert run.conclusion == DOUBTED


@pytest.mark.parametrize("conclusion", ["withdrawn", "superseded"])
def test_a_closed_run_stays_closed_and_leaves_the_schedule(lead, conclude, conclusion):
    run = lead.whole_run()
    resolve(lead, run, conclusion)
    conclude(run, "failed")
    conclude(run, "reproduced")
    assert (run.conclusion, run.next_rerun_at) == (conclusion, None)


@pytest.mark.parametrize(
    ("conclusion", "note", "field"), [("unverified", "x", "conclusion"), ("accepted", " ", "note")]
)
def test_a_resolution_needs_a_note_and_a_known_conclusion(lead, conclusion, note, field):
    answer = resolve(lead, lead.whole_run(), conclusion, note)
    assert (answer.status_code, answer.json()["field"]) == (422, field)


def test_a_key_in_a_note_is_masked(lead):
    answer = resolve(lead, lead.whole_run(), "withdrawn", "It used ghp_" + "a1B2" * 9)
    assert answer.json()["note"].startswith("It used [secret:")
