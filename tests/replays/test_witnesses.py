"""When a run gets a witness and what that moves, with given verdicts. `tests/server/test_witness.py` has real ones."""

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from archive.export.proofs import evidence_of
from replays import queue
from sealcase.format.report import Cause, Report, Witness
from sealcase_server.maintenance import fsck
from seals.models import Run
from tests.services.pages import text_of
from tests.services.samples import signed_seal


@pytest.fixture
def run(agent, conclude):
    run = agent.push(signed_seal())
    conclude(run, "reproduced", scheduled=True, system="sealed")
    return run


def witness(run, verdict, **report):
    job = queue.claim("a test", queue.waiting().filter(run=run, witness=True))
    assert queue.finish(job, Report(id="", seal="", verdict=verdict, system="host", **report), retry=False)
    run.refresh_from_db()


def witnessed_ids(api):
    return [row["id"] for row in api.get("seals?trust=witnessed").json()["results"]]


def test_a_rerun_on_the_sealed_system_verifies_and_only_its_witness_witnesses(agent, run):
    assert (run.conclusion, run.trust) == ("verified", "unsigned")
    assert witnessed_ids(agent) == []
    statement = evidence_of(run).statement
    assert (statement.trust, statement.witness, statement.witness_pending) == ("unsigned", "", True)
    witness(run, "reproduced")
    assert witnessed_ids(agent) == [run.seal_id]
    statement = evidence_of(run).statement
    assert (statement.trust, statement.witness, statement.witness_pending) == ("witnessed", "reproduced", False)
    assert len(agent.get(f"seals/{run.seal_id}/reruns").json()["results"]) == 1
    (report,) = agent.get(f"seals/{run.seal_id}/witnesses").json()["results"]
    assert (report["system"], report["witness"]) == (
        "host",
        {"toolchain": None, "from_seal": [], "needed_seen_paths": False},
    )


@pytest.mark.parametrize("verdict", ["changed", "failed", "blocked"])
def test_a_failed_witness_moves_nothing_and_the_page_says_why(lead, browse_as, run, verdict):
    before = lead.get(f"teams/{run.team.slug}/metrics").json()["replay_success_rate"]
    witness(run, verdict, causes=(Cause("environment", "make", "Install it."),))
    assert (run.conclusion, run.last_verdict, run.flaky, run.trust) == ("verified", "reproduced", False, "unsigned")
    assert lead.get(f"teams/{run.team.slug}/metrics").json()["replay_success_rate"] == before
    assert evidence_of(run).last_report.verdict == "reproduced"
    page = text_of(browse_as("auditor"), run.get_absolute_url())
    assert "It is not witnessed" in page
    assert "Install it." in page


def test_only_a_lead_gets_another_try_after_a_different_result(agent, lead, conclude, run):
    witness(run, "failed")
    conclude(run, "reproduced", system="sealed")
    assert agent.post(f"seals/{run.seal_id}/witnesses").status_code == 403
    assert not queue.waiting().exists()
    assert lead.post(f"seals/{run.seal_id}/witnesses").status_code == 202
    witness(run, "reproduced")
    assert run.trust == "witnessed"


@pytest.mark.parametrize("verdict", ["blocked", "error"])
def test_a_witness_that_had_no_fair_try_follows_the_next_rerun(conclude, run, verdict):
    witness(run, verdict)
    conclude(run, "reproduced", system="sealed")
    witness(run, "reproduced")
    conclude(run, "reproduced", system="sealed")
    assert not queue.waiting().exists()


def test_a_team_turns_witnesses_off(agent, lead, team, conclude):
    assert lead.send("PATCH", f"teams/{team.slug}/schedule", {"witness_runs": False}).json()["witness_runs"] is False
    conclude(agent.push(signed_seal()), "reproduced", scheduled=True, system="sealed")
    assert not queue.waiting().exists()


def test_software_from_the_seal_is_not_witnessed(run):
    witness(run, "reproduced", witness=Witness(from_seal=("/home/agent/bin/pytest",)))
    assert (run.witness, run.trust, evidence_of(run).statement.trust) == ("qualified", "unsigned", "unsigned")


def test_the_first_releases_gate_judges_what_an_ordinary_rerun_took_from_the_seal(agent, conclude):
    run = agent.push(signed_seal())
    conclude(run, "reproduced", system="host", witness=Witness(from_seal=("shop",)))
    assert not queue.waiting().exists()
    assert (run.trust, evidence_of(run).statement.trust) == ("unsigned", "witnessed")
    conclude(run, "reproduced", system="host", clock="sealed")
    assert evidence_of(run).statement.trust == "unsigned"


def test_an_edited_row_earns_no_signature_and_is_repaired(run, team):
    witness(run, "failed")
    Run.objects.update(witness="reproduced")
    run.refresh_from_db()
    assert evidence_of(run).statement.trust == "unsigned"
    fsck.repair(team, [fsck.Fault(team.slug, "row", run.seal_id, "")])
    assert Run.objects.get().witness == "failed"


@pytest.mark.django_db(transaction=True)
def test_the_migration_keeps_earlier_runs_witnessed(agent, conclude):
    witnessed, doubted, waiting = (agent.push(signed_seal(claim=claim)) for claim in "abc")
    conclude(witnessed, "reproduced")
    conclude(doubted, "changed")
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    MigrationExecutor(connection).migrate([("seals", "0009_plain_model_names")])
    MigrationExecutor(connection).migrate(latest)
    assert witnessed_ids(agent) == [witnessed.seal_id]
    assert Run.objects.get(pk=waiting.pk).witness == ""
