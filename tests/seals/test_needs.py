"""The sweep's index, held against what the kept seals themselves name."""

import pytest
from django.db import transaction
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from sealcase.format.digest import digest_of
from sealcase.format.predicate import Recording
from sealcase.store.references import referenced
from seals.models import Blob, Need, Run
from seals.retention import needs, needs_check, remains, sweep
from seals.retention.purge import purge, purge_recording
from seals.search import lineage
from seals.storage.reading import TeamBlobs
from tests.maintenance.test_fsck import fsck
from tests.services.samples import plain_seal, signed_seal

CONTENTS = st.sampled_from([b"1", b"2", b"3", b"4", b"5"])
FILES = st.dictionaries(st.sampled_from(["a", "b", "c", "d/a", "d/b", "d/e/a", "f/a"]), CONTENTS, min_size=1)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["signed", "recorded", "plain"]), FILES),
    st.tuples(st.sampled_from(["purge", "purge its recording"]), st.integers(0, 9)),
    st.tuples(st.sampled_from(["index", "sweep"])),
)


def stored(team):
    return set(Blob.objects.filter(team=team).values_list("digest", flat=True))


def named_by_kept_runs(team):
    named = set()
    for run in team.runs.filter(purged_at=None):
        named |= referenced(run.seal(), TeamBlobs(team)) - {run.recording_purged_at and run.recording}
    return named


def take(agent, step, detail=None):
    kept = list(agent.team.runs.filter(purged_at=None).order_by("pk"))
    if step == "signed":
        agent.push(signed_seal(detail))
    elif step == "recorded":
        agent.upload(b"1")
        agent.push(signed_seal(detail, recording=Recording(digest_of(b"1"))))
    elif step == "plain":
        agent.upload(b"out\n", *detail.values())
        agent.seal(plain_seal(detail))
    elif step == "index":
        needs.index_all()
    elif step == "sweep":
        sweep.sweep_released()
        assert stored(agent.team) == named_by_kept_runs(agent.team)
    elif kept:
        (purge if step == "purge" else purge_recording)(kept[detail % len(kept)], "a test", "")


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=6, max_size=14))
@example([("signed", {"d/a": b"1"}), ("index",), ("purge", 0), ("signed", {"f/a": b"1"}), ("sweep",)])
@example([("recorded", {"a": b"2"}), ("index",), ("purge its recording", 0), ("sweep",)])
def test_a_sweep_leaves_exactly_what_kept_seals_name(agent, monkeypatch, steps):
    monkeypatch.setattr(lineage, "_MAX_MEMBERS", 2)
    with transaction.atomic():
        for step in (*steps, ("sweep",)):
            take(agent, *step)
        for run in agent.team.runs.filter(purged_at=None):
            purge(run, "a test", "")
        sweep.sweep_released()
        assert stored(agent.team) == set()
        assert not Need.objects.exists()
        transaction.set_rollback(True)


def test_purging_one_run_reads_no_other_seal(agent, stranger, monkeypatch):
    runs = [agent.push(signed_seal({"shared": b"shared", "own": b"%d" % number})) for number in range(4)]
    stranger.push(signed_seal({"own": b"0"}))
    needs.index_all()
    read, seal = [], Run.seal
    monkeypatch.setattr(Run, "seal", lambda run: read.append(run.pk) or seal(run))
    purge(runs[0], "a test", "")
    sweep.sweep_released()
    assert set(read) == {runs[0].pk}
    assert digest_of(b"0") not in stored(agent.team)
    assert {keeper.run for keeper in runs[0].remains.keepers.all()} == set(runs[1:])


def test_a_file_with_a_folders_bytes_keeps_nothing_of_that_folder(agent):
    sample = signed_seal({"private": b"private"})
    run = agent.push(sample)
    agent.push(signed_seal({"copy": sample.blobs[run.workdir]}))
    needs.index_all()
    purge(run, "a test", "")
    sweep.sweep_released()
    assert run.workdir in stored(agent.team)
    assert digest_of(b"private") not in stored(agent.team)


@pytest.mark.parametrize("purged", [0, 1], ids=["the run whose folder it relies on", "the run itself"])
def test_a_purge_while_a_run_is_being_indexed_leaves_the_index_right(agent, monkeypatch, purged):
    runs = [agent.push(signed_seal({"a/b": b"shared"}))]
    needs.index_all()
    runs.append(agent.push(signed_seal({"c/b": b"shared", "own": b"own"})))
    write = needs._write

    def overtaken(*arguments):
        monkeypatch.undo()
        purge(runs[purged], "a test", "")
        # Another process drops the purged run, and hasn't got to the other.
        write(agent.team, {Run.objects.get(pk=runs[purged].pk): []}, needs._Reader(agent.team))
        write(*arguments)

    monkeypatch.setattr(needs, "_write", overtaken)
    needs.index_all()
    take(agent, "sweep")
    assert digest_of(b"shared") in stored(agent.team)


def test_a_run_that_is_purged_while_a_sweep_spares_its_files_loses_them_next_time(agent, monkeypatch):
    first, waiting = agent.push(signed_seal({"private": b"private"})), signed_seal({"private": b"private"}, {"x": b"x"})
    second = agent.seal(waiting.seal.document)
    catch_up = sweep._Candidates.catch_up
    monkeypatch.setattr(sweep._Candidates, "catch_up", lambda each: (catch_up(each), purge(second, "a test", "")))
    purge(first, "a test", "")
    sweep.sweep_released()
    monkeypatch.undo()
    assert digest_of(b"private") in stored(agent.team)
    take(agent, "sweep")


def test_each_sweep_judges_a_few_more_old_uploads(agent, clock, monkeypatch):
    monkeypatch.setattr(sweep, "_OLD_UPLOADS_AT_ONCE", 2)
    agent.upload(b"1", b"2", b"3")
    clock.advance(days=8)
    agent.upload(b"young")
    assert [sweep.sweep(agent.team) for _ in range(3)] == [2, 1, 0]
    clock.advance(days=8)
    assert sweep.sweep(agent.team) == 1


def test_counting_keepers_stops_short_and_says_so(agent, monkeypatch):
    monkeypatch.setattr(needs, "_WIDEST_CLIMB", 2)
    monkeypatch.setattr(remains, "MAX_KEEPERS", 1)
    run, *_ = [agent.push(signed_seal()) for _ in range(9)]
    purge(run, "a test", "")
    sweep.sweep_released()
    assert run.remains.has_more_keepers
    assert run.remains.keepers.count() == 1


def indexed_runs(agent, monkeypatch):
    """Two runs that share a folder, with so short a limit that lists are cut into slices."""
    monkeypatch.setattr(lineage, "_MAX_MEMBERS", 2)
    shared = {"d/a": b"1", "d/b": b"2", "d/e/a": b"3"}
    runs = [agent.push(signed_seal({**shared, "own": own})) for own in (b"4", b"5")]
    needs.index_all()
    assert fsck() == []
    return runs


def test_fsck_misses_no_row_that_the_index_has_lost(agent, monkeypatch):
    indexed_runs(agent, monkeypatch)
    rows = list(Need.objects.all())
    assert len(rows) > 10
    for row in rows:
        Need.objects.filter(pk=row.pk).delete()
        assert fsck() == ["index incomplete"]
        row.save()
    assert fsck() == []


def test_nothing_is_swept_by_an_incomplete_index_until_it_is_repaired(agent, monkeypatch):
    purged, _ = indexed_runs(agent, monkeypatch)
    Need.objects.filter(needed=digest_of(b"3")).delete()
    assert fsck() == ["index incomplete"]
    purge(purged, "a test", "")
    with pytest.raises(sweep.NeedsUnknown, match="fsck --repair"):
        sweep.sweep(agent.team)

    assert fsck("--repair") == []
    take(agent, "sweep")
    assert digest_of(b"3") in stored(agent.team)
    assert digest_of(b"4") not in stored(agent.team)


def test_rows_that_a_purge_drops_during_the_check_are_no_fault(agent, monkeypatch):
    runs = indexed_runs(agent, monkeypatch)
    lacking = needs_check._lacking

    def overtaken(*arguments):
        monkeypatch.setattr(needs_check, "_lacking", lacking)
        purge(runs.pop(), "a test", "")
        needs.index_all()
        return lacking(*arguments)

    monkeypatch.setattr(needs_check, "_lacking", overtaken)
    assert not needs_check.lacks_rows_of_runs(agent.team, list(agent.team.runs.all()))
    monkeypatch.setattr(needs_check, "_lacking", overtaken)
    assert not needs_check.lacks_rows_of_folders(agent.team, list(Blob.objects.all()))
    assert not Need.objects.exists()
