"""The record of an agent's turn ran nothing, so the server never treats it as a result."""

import pytest

from sealcase.errors import FormatError
from sealcase.format.agent import Turn
from sealcase.format.predicate import Receipt
from tests.services.samples import signed_seal

TIMES = {"started_utc": "2026-01-05T10:00:00Z", "finished_utc": "2026-01-05T10:00:02Z"}
ENDED = Receipt(command="codex", exit_code=None, outcome="turn", **TIMES)


def test_a_turn_is_never_rerun_verified_or_counted(agent, lead):
    run = agent.push(signed_seal(outputs={}, receipt=ENDED, turn=Turn(task="Fix the cart.")))
    assert run.complete_at
    assert run.next_rerun_at is None
    assert not run.counted
    assert "ran nothing" in run.why_not_rerunnable
    refused = lead.post(f"seals/{run.seal_id}/resolutions", {"conclusion": "verified", "note": "Fine."})
    assert refused.json()["code"] == "not_reproduced"


def test_a_turn_waits_for_the_tree_that_it_began_with(agent):
    start = "5" * 64
    run = agent.push(signed_seal(outputs={}, receipt=ENDED, turn=Turn(start=start)))
    assert [blob.digest for blob in run.awaited.all()] == [start]


def test_a_run_cannot_leave_the_metrics_by_calling_itself_a_turn():
    with pytest.raises(FormatError, match="a turn ran nothing"):
        signed_seal(turn=Turn())
