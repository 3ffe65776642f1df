import json
import os
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command

from replays import queue
from sealcase.format.digest import digest_of
from sealcase.format.report import Output, Report
from sealcase.store.pack import MAX_PACKED
from sealcase_server.maintenance.fsck import find_faults
from sealcase_web.problems import Problem
from seals.ingest import arrival
from seals.models import Blob, PendingRepack
from seals.retention import sweep
from seals.retention.purge import purge, purge_expired
from seals.storage import repacking
from seals.storage.interface import ObjectMissing
from seals.storage.objects import object_store
from seals.storage.reading import TeamBlobs
from tests.services.pages import confirm, share, text_of
from tests.services.samples import plain_seal, signed_seal

# Random bytes don't compress, so they can be looked for in a pack.
PRIVATE, COMMON = os.urandom(64), os.urandom(64)


@pytest.fixture
def in_store(team, monkeypatch):
    """Whether any object that was ever written still holds these bytes."""
    store, keys = object_store(), []
    for name in ("put", "put_file"):
        write = getattr(store, name)
        monkeypatch.setattr(store, name, lambda key, data, write=write: (keys.append(key), write(key, data)))

    def read(key):
        try:
            return b"".join(store.stream(key))
        except ObjectMissing:
            return b""

    return lambda data: any(data in read(key) for key in keys)


def purge_and_sweep(run):
    purge(run, "a test", "Asked for.")
    sweep.sweep_released()


def is_whole(agent, sample):
    return all(agent.get(f"blobs/{digest}").getvalue() == data for digest, data in sample.blobs.items())


def test_a_purge_removes_its_own_bytes_from_packs_and_leaves_a_tombstone(agent, in_store, conclude, browse_as, team):
    large, lead = os.urandom(MAX_PACKED + 1), browse_as("lead")
    agent.send("PUT", f"blobs/{digest_of(large)}", large)
    doomed = signed_seal({"deep/er/private": PRIVATE, "common": COMMON, "large": large}, claim="A confidential claim")
    del doomed.blobs[digest_of(large)]
    run, kept = agent.push(doomed), signed_seal({"elsewhere/common": COMMON})
    agent.push(kept)
    conclude(run, "changed", scheduled=True, outputs=(Output("out", "changed", None, None, "-a confidential line"),))
    link, url = share(lead, run), run.get_absolute_url()
    queue.ask(run, "a test")
    running = queue.claim("a test", queue.waiting().filter(run=run))
    assert in_store(PRIVATE)
    assert lead.post(f"{url}purge/", {"reason": "Asked for.", "confirm": "no"}).status_code == 422
    lead.post(f"{url}purge/", {"reason": "Asked for.", "confirm": run.seal_id[:6]})
    sweep.sweep_released()
    assert not in_store(PRIVATE)
    assert not in_store(large)
    assert is_whole(agent, kept)
    assert not queue.finish(running, Report(id="", seal="", verdict="reproduced"))
    assert "confidential" not in repr(
        [list(team.runs.values()), [bytes(each.body or b"") for each in run.reruns.all()]]
    )
    assert "by pricing-lead" in text_of(lead, url)
    assert lead.get(link).status_code == 404
    answers = [agent.get(f"seals/{run.seal_id}"), agent.post("seals", doomed.seal.document)]
    assert [answer.json()["code"] for answer in (*answers, agent.post(f"seals/{run.seal_id}/reruns"))] == ["purged"] * 3
    assert agent.get(f"seals/{run.seal_id}/reruns").json()["results"][0]["verdict"] == "changed"
    assert [entry["kind"] for entry in agent.get("log/entries").json()["results"]] == [
        "purge",
        "report",
        "seal",
        "seal",
    ]
    assert list(find_faults(team)) == []
    assert not Blob.objects.filter(released=True).exists()


def test_the_periods_purge_what_is_old_and_not_held(agent, clock, browse_as, in_store, team):
    call = {"request": {"model": "m", "messages": []}, "response": {"choices": []}}
    recording = agent.post("recordings", json.dumps(call).encode()).json()
    old, held, lead = agent.whole_run(), agent.whole_run(), browse_as("lead")
    lead.post(f"{held.get_absolute_url()}hold/", {"reason": "A dispute."})
    clock.advance(days=10)
    document = plain_seal(recording=recording)
    recorded = agent.seal(document)
    clock.advance(days=3)
    page, form = "/teams/pricing/settings/retention/", {"keep_days": 12, "keep_recordings_days": 2}
    assert b"This purges 1 run and 1 recording now" in lead.post(page, form).content
    assert lead.post(page, form | {"hold": "An inquiry."}).status_code == 302
    purge_expired()
    assert not team.runs.exclude(purged_at=None).exists()
    assert confirm(lead.post(page, form)).status_code == 302
    purge_expired()
    assert list(team.runs.exclude(purged_at=None)) == [old]
    sweep.sweep_released()
    assert agent.get(f"blobs/{recording['sha256']}").status_code == 404
    assert agent.post("seals", document).json()["missing"] == []
    assert lead.get(f"{recorded.get_absolute_url()}recording/").status_code == 410
    assert "Its recording was purged" in text_of(lead, recorded.get_absolute_url())
    assert list(find_faults(team)) == []
    with pytest.raises(Problem, match="A dispute"):
        purge(held, "a test", "")
    with pytest.raises(CommandError, match="A dispute"):
        call_command("purge", held.seal_id, team="pricing")


def test_a_sweep_that_another_overtakes_reports_no_damage(agent, monkeypatch):
    run, opened = agent.push(signed_seal({"a/private": PRIVATE})), TeamBlobs.open

    def overtaken(source, blobs):
        monkeypatch.undo()
        purge_and_sweep(run)
        return opened(source, blobs)

    monkeypatch.setattr(TeamBlobs, "open", overtaken)
    assert (sweep.sweep(agent.team), Blob.objects.count()) == (0, 0)


def test_a_seal_that_arrives_during_a_sweep_keeps_its_bytes(agent, monkeypatch):
    run, late = agent.push(signed_seal({"a/private": PRIVATE})), signed_seal({"a/private": PRIVATE})
    catch_up = sweep._Candidates.catch_up
    calls = []

    def arriving_just_before_the_lock(needs):
        catch_up(needs)
        calls.append(needs)
        if len(calls) == 1:
            assert agent.post("seals", late.seal.document).json()["missing"] == []

    monkeypatch.setattr(sweep._Candidates, "catch_up", arriving_just_before_the_lock)
    purge_and_sweep(run)
    assert len(calls) == 2
    assert is_whole(agent, late)


def test_a_seal_that_a_sweep_overtakes_is_told_what_is_gone(agent, monkeypatch):
    run, late = agent.push(signed_seal({"private": PRIVATE})), signed_seal({"private": PRIVATE})
    purge(run, "a test", "")
    mark_complete = arrival.mark_complete
    monkeypatch.setattr(arrival, "mark_complete", lambda run: (mark_complete(run), sweep.sweep_released()))
    assert agent.post("seals", late.seal.document).json()["missing"]
    monkeypatch.undo()
    assert agent.team.runs.get(seal_id=late.seal.id).complete_at is None
    assert agent.push(late).complete_at
    assert is_whole(agent, late)


def test_a_folder_that_arrives_during_a_sweep_keeps_its_files(agent, monkeypatch):
    run, waiting = agent.push(signed_seal({"private": PRIVATE})), signed_seal({"a/b/private": PRIVATE})
    agent.seal(waiting.seal.document)
    catch_up = sweep._Candidates.catch_up
    monkeypatch.setattr(sweep._Candidates, "catch_up", lambda needs: (catch_up(needs), agent.upload(*folders)))
    folders = [data for data in waiting.blobs.values() if data != PRIVATE]
    purge_and_sweep(run)
    assert is_whole(agent, waiting)


def test_a_reader_follows_a_blob_to_its_new_pack(agent):
    run, source = agent.push(signed_seal({"private": PRIVATE, "common": COMMON})), TeamBlobs(agent.team)
    agent.push(signed_seal({"common": COMMON}))
    stale = source.find([digest_of(COMMON)])
    purge_and_sweep(run)
    assert [b"".join(pieces) for _, pieces in source.open(stale)] == [COMMON]


def test_a_sweep_that_is_cut_short_is_finished_by_the_next(agent, in_store, monkeypatch):
    run, kept = agent.push(signed_seal({"private": PRIVATE, "common": COMMON})), signed_seal({"common": COMMON})
    agent.push(kept)

    def down(key):
        raise OSError("down")

    with monkeypatch.context() as patch:
        patch.setattr(object_store(), "delete", down)
        with pytest.raises(OSError, match="down"):
            purge_and_sweep(run)
    assert in_store(PRIVATE)
    assert is_whole(agent, kept)
    repacking.repack_pending()
    assert not in_store(PRIVATE)
    assert is_whole(agent, kept)
    assert not PendingRepack.objects.exists()


def flipped(data):
    return bytes(byte ^ 1 for byte in data)


@pytest.fixture
def half_spent(agent, monkeypatch):
    """The kept seal of two that shared a pack, which is due to be rewritten."""
    run, kept = agent.push(signed_seal({"private": PRIVATE, "common": COMMON})), signed_seal({"common": COMMON})
    agent.push(kept)
    with monkeypatch.context() as patch:
        patch.setattr(repacking, "repack_pending", lambda: None)
        purge_and_sweep(run)
    return kept


@pytest.mark.parametrize("lie", ["reads wrong", "reads nothing", "writes wrong"])
def test_a_store_that_errs_during_a_rewrite_costs_no_evidence(agent, in_store, half_spent, monkeypatch, lie):
    store = object_store()
    read, put = store.read_range, store.put
    with monkeypatch.context() as patch, suppress(OSError):
        if lie == "writes wrong":
            patch.setattr(store, "put", lambda key, data: put(key, flipped(data)))
        else:
            patch.setattr(store, "read_range", lambda key, *span: flipped(read(key + "x" * ("nothing" in lie), *span)))
        repacking.repack_pending()
    repacking.repack_pending()
    assert not in_store(PRIVATE)
    assert is_whole(agent, half_spent)
    assert not PendingRepack.objects.exists()


def test_a_store_that_drops_a_new_pack_is_named_and_costs_no_evidence(agent, half_spent, monkeypatch):
    monkeypatch.setattr(object_store(), "put", lambda key, data: None)
    with pytest.raises(CommandError, match="did not read back"):
        call_command("purge", team="pricing")
    assert is_whole(agent, half_spent)


def test_a_damaged_neighbour_holds_a_purge_up_only_for_a_while(agent, in_store, half_spent, monkeypatch):
    store, key = object_store(), Blob.objects.get(digest=digest_of(COMMON)).key
    store.put(key, b"".join(store.stream(key)).replace(COMMON, flipped(COMMON)))
    monkeypatch.setattr(repacking, "MAX_MISREADS", 1)
    with pytest.raises(CommandError, match="beside a damaged file"):
        call_command("purge", team="pricing")
    assert in_store(PRIVATE)
    call_command("purge", team="pricing")
    assert not in_store(PRIVATE)
    assert in_store(flipped(COMMON))
    assert not PendingRepack.objects.exists()


def test_nothing_is_removed_while_a_kept_folder_is_lost(agent, in_store):
    run, kept = agent.push(signed_seal({"private": PRIVATE, "common": COMMON})), signed_seal({"a/common": COMMON})
    folder = Blob.objects.get(digest=agent.push(kept).workdir)
    object_store().delete(folder.key)
    purge_and_sweep(run)
    assert in_store(COMMON)
    agent.push(kept)
    sweep.sweep_released()
    assert not in_store(PRIVATE)
    assert is_whole(agent, kept)


def test_an_upload_that_no_seal_names_is_kept_for_a_week(agent, clock, in_store):
    agent.upload(PRIVATE)
    for days, is_kept in ((6, True), (2, False)):
        clock.advance(days=days)
        call_command("purge", team="pricing")
        assert in_store(PRIVATE) == is_kept
