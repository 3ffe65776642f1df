import io
import json
from contextlib import suppress
from datetime import date

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from replays.models import Rerun
from sealcase.format.digest import digest_of
from sealcase.format.log.evidence import ATTACHMENT, open_evidence
from sealcase.store.bundle import Bundle
from sealcase_server.maintenance import fsck as checks
from sealcase_server.maintenance import scrub
from seals.damage import known_damage
from seals.log import entries
from seals.models import Artifact, Blob, Document, Log, LogEntry, Resolution, Run, ScrubProgress
from seals.retention.purge import purge
from seals.storage.objects import object_store
from tests.services.samples import plain_seal, signed_seal

SAMPLE = signed_seal(claim="It failed")


def fsck(*options):
    out = io.StringIO()
    with suppress(CommandError):
        call_command("fsck", "--json", *options, stdout=out, stderr=io.StringIO())
    return [f"{each['kind']} {each['state']}" for each in json.loads(out.getvalue())["faults"]]


@pytest.fixture
def run(agent, lead, conclude):
    """A run that failed its rerun, and whose difference a lead accepted."""
    run = agent.push(SAMPLE)
    conclude(run, "failed")
    lead.post(f"seals/{run.seal_id}/resolutions", {"conclusion": "accepted", "note": "The clock."})
    entries.head(run.team)
    assert fsck() == []
    return run


def edit_report():
    Rerun.objects.update(body=bytes(Rerun.objects.get().body).replace(b"failed", b"reproduced"))


def purge_by_hand():
    Document.objects.all().delete()
    Run.objects.update(purged_at=timezone.now())


def entry(position):
    return LogEntry.objects.filter(position=position)


# Each: the damage, what fsck says, and whether --repair can undo it.
DAMAGE = {
    "a claim": (lambda: Run.objects.update(claim="It passed", exit_code=7), "row edited: claim, exit_code", True),
    "a signer": (lambda: Run.objects.update(signer="f" * 64), "row edited: signer", True),
    "a day": (lambda: Run.objects.update(day=date(2020, 1, 1)), "row edited: day", True),
    "a conclusion": (lambda: Run.objects.update(conclusion="verified"), "row edited: conclusion", True),
    "an artifact": (lambda: Artifact.objects.all().delete(), "row edited: artifacts", True),
    "a verdict": (lambda: Rerun.objects.update(verdict="reproduced"), "row edited: a rerun's verdict", True),
    "a report": (edit_report, "a logged report is lost or was edited", False),
    "whether it counts": (lambda: Rerun.objects.update(scheduled=True), "a logged report", False),
    "a deleted report": (lambda: Rerun.objects.all().delete(), "a logged report is lost", False),
    "a note": (lambda: Resolution.objects.update(note="Fine."), "a logged resolution", False),
    "a deleted document": (lambda: Document.objects.all().delete(), "seal lost", False),
    "a purge that was never logged": (purge_by_hand, "seal lost", False),
    "a deleted run": (lambda: Run.objects.all().delete(), "seal lost", False),
    "a log hash": (lambda: entry(1).update(hashes=bytes(64)), "log broken: entry 1 was edited", True),
    "a log entry": (lambda: entry(1).update(digest="f" * 64), "log broken: entry 1 was edited", False),
    "a deleted entry": (lambda: entry(2).delete(), "log broken: entry 2 is lost", False),
    "a checkpoint": (lambda: Log.objects.update(checkpoint="x"), "log broken: its checkpoint was altered", False),
    "a deleted checkpoint": (lambda: Log.objects.all().delete(), "log broken: its checkpoint is lost", False),
}


@pytest.mark.parametrize(("damage", "said", "repairable"), DAMAGE.values(), ids=DAMAGE)
def test_fsck_and_the_scrub_find_each_kind_of_damage(run, damage, said, repairable):
    damage()
    scrub.take_turn()
    while ScrubProgress.objects.exclude(part="").exists():
        scrub.take_turn()
    assert said in "\n".join(f"{each.kind} {each.state}" for each in known_damage(run.team))
    assert said in "\n".join(fsck())
    assert (fsck("--repair") == []) == repairable
    assert (known_damage(run.team) == []) == repairable


def test_pushing_again_restores_a_seal_and_its_row(run, agent):
    Document.objects.all().delete()
    Run.objects.update(claim="It passed")
    agent.push(SAMPLE)
    assert fsck() == []
    assert entries.head(run.team).size == 3


def test_a_log_signed_by_whoever_holds_the_database_is_broken_until_the_operator_takes_it(run, settings):
    settings.LOG_SECRET = "not the one that signed"
    assert "another secret" in fsck()[0]
    assert fsck("--team", run.team.slug, "--sign-log-anew") == []


def test_a_logged_purge_leaves_the_log_whole_and_is_no_damage(run, agent):
    before = entries.head(run.team)
    purge(run, "a test", "It held a name.")
    assert fsck() == []
    evidence = open_evidence(agent.get(f"seals/{run.seal_id}/evidence").content, run.seal_id)
    kinds = [(each.kind, bool(each.record)) for each in evidence.statement.entries]
    assert kinds == [("seal", False), ("report", False), ("resolution", True), ("purge", False)]
    assert entries.frontier_at(run.team, before.size).root == before.root


def test_the_scrub_feeds_the_miss_rate_and_an_upload_mends_it(agent, clock, settings):
    def misses():
        return agent.get("teams/pricing/metrics").json()["artifact_hash_miss_rate"]["numerator"]

    def one_pass():
        scrub.take_turn()
        while ScrubProgress.objects.exclude(part="").exists():
            scrub.take_turn()

    agent.upload(b"result\n")
    agent.seal(plain_seal(outputs={"out.txt": b"result\n"}))
    one_pass()
    object_store().delete(Blob.objects.get(digest=digest_of(b"result\n")).key)
    one_pass()
    assert misses() == 0
    clock.advance(seconds=settings.SCRUB_SECONDS)
    one_pass()
    assert misses() == 1
    agent.upload(b"result\n")
    assert (misses(), known_damage(agent.team)) == (0, [])


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_step_reads_a_few_objects_and_the_steps_together_miss_none(agent, monkeypatch, count):
    monkeypatch.setattr(checks, "_OBJECTS_PER_STEP", 2)
    for number in range(count):
        agent.upload(b"result %d\n" % number)
    for blob in Blob.objects.all():
        object_store().delete(blob.key)
    first = checks.check_blobs(agent.team, 0)
    assert len(first.faults) == 2
    assert fsck() == ["blob lost"] * count


def test_a_step_that_reaches_the_last_row_ends_its_part(run):
    assert [check(run.team, 0).cursor for check in (checks.check_blobs, checks.check_runs)] == [None, None]


def test_a_bundle_carries_the_seal_its_files_and_every_record(run, agent, tmp_path):
    (tmp_path / "bundle").write_bytes(b"".join(agent.get(f"seals/{run.seal_id}/bundle").streaming_content))
    with Bundle(tmp_path / "bundle") as bundle:
        assert {digest: bundle.read(digest) for digest in bundle.digests} == SAMPLE.blobs
        evidence = open_evidence(bundle.attachments[ATTACHMENT], bundle.seal.id)
    assert (evidence.last_report.verdict, evidence.resolutions[0].note) == ("failed", "The clock.")
    assert agent.get(f"seals/{agent.seal(plain_seal()).seal_id}/bundle").json()["code"] == "bundle_incomplete"


def test_an_edited_row_earns_no_signature(run, agent):
    Run.objects.update(conclusion="verified", last_verdict="reproduced")
    said = open_evidence(agent.get(f"seals/{run.seal_id}/evidence").content, run.seal_id).statement
    assert (said.trust, said.conclusion) == ("unsigned", "accepted")
    edit_report()
    assert agent.get(f"seals/{run.seal_id}/evidence").json()["code"] == "evidence_damaged"
