"""Very large blobs on the server: their upload by the chunk, their removal, and damage."""

import io
import json
import os
from datetime import timedelta

import pytest
from django.utils import timezone

from metrics.vitals import measure_usage, stored_bytes
from sealcase.format.digest import digest_of
from sealcase.store import chunk_list
from sealcase.store.chunk_list import MIN_CHUNK, ListedChunk, encode_list
from sealcase.store.pack import MAX_PACKED, read_pack
from sealcase_web.problems import Problem
from seals.models import Blob, Chunk, ChunkList, ChunkUse, PendingRepack
from seals.retention import sweep
from seals.storage import uploads
from seals.storage.objects import object_store
from tests.seals.test_blob_api import fetch, fsck, missing, put
from tests.seals.test_retention import in_store, purge_and_sweep  # noqa: F401
from tests.services.samples import pack_of, signed_seal

# Random bytes don't compress, so they can be looked for in a pack.
SHARED, FIRST, SECOND = (os.urandom(MAX_PACKED) for _ in range(3))
ONE, TWO = [SHARED, FIRST], [SECOND, SHARED]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(chunk_list, "_BATCH_BYTES", MAX_PACKED)


def whole(pieces):
    return b"".join(pieces)


def list_of(pieces):
    return encode_list(ListedChunk(digest_of(piece), len(piece)) for piece in pieces)


def begin(api, pieces, named=None):
    return api.post(f"blobs/{named or digest_of(whole(pieces))}/uploads", list_of(pieces)).json()


def send(api, begun, *pieces):
    return api.post(f"uploads/{begun['upload']}/chunks", pack_of(*pieces))


def finish(api, begun):
    return [json.loads(line)["state"] for line in api.post(f"uploads/{begun['upload']}/finish", b"").getvalue().split()]


def upload(api, pieces):
    """Returns the chunks that had to be sent."""
    begun = begin(api, pieces)
    wanted = [piece for piece in pieces if digest_of(piece) in begun["missing"]]
    assert send(api, begun, *wanted).status_code == 200
    assert finish(api, begun)[-1] == "held"
    return wanted


def run_with(api, pieces):
    upload(api, pieces)
    sample = signed_seal({"large": whole(pieces)})
    del sample.blobs[digest_of(whole(pieces))]
    return api.push(sample)


def damage(piece):
    """Flips a bit of a stored chunk. Returns what undoes that."""
    row = Chunk.objects.get(digest=digest_of(piece))
    sound = whole(object_store().stream(row.key))
    damaged = bytearray(sound)
    damaged[row.extent.stop - 1] ^= 1
    object_store().put(row.key, bytes(damaged))
    return lambda: object_store().put(row.key, sound)


def test_only_new_chunks_are_sent_and_counted(agent, team):
    assert upload(agent, ONE) == ONE
    assert upload(agent, TWO) == [SECOND]
    assert fetch(agent, whole(ONE)) == whole(ONE)
    assert fetch(agent, whole(TWO)) == whole(TWO)
    assert begin(agent, ONE) == {"upload": None, "missing": []}
    assert put(agent, whole(ONE)).status_code == 200
    assert stored_bytes([team]) == pytest.approx(3 * MAX_PACKED, abs=200)
    measure_usage()
    assert team.usage.size == stored_bytes([team])
    assert fsck()[0] == 0


def test_a_cut_upload_resumes_and_is_held_only_at_its_end(agent):
    begun = begin(agent, ONE)
    send(agent, begun, SHARED)
    assert finish(agent, begun) == ["checking", "checking", "incomplete"]
    assert begin(agent, ONE) == {"upload": begun["upload"], "missing": [digest_of(FIRST)]}
    send(agent, begun, FIRST)
    assert missing(agent, whole(ONE))
    assert finish(agent, begun) == ["checking", "checking", "held"]
    assert not missing(agent, whole(ONE))
    assert send(agent, begun, FIRST).json()["code"] == "upload_gone"


def test_a_run_that_waited_is_completed_by_the_upload(agent):
    sample = signed_seal({"large": whole(ONE)})
    del sample.blobs[digest_of(whole(ONE))]
    run = agent.push(sample)
    assert run.complete_at is None
    upload(agent, ONE)
    run.refresh_from_db()
    assert run.complete_at


def test_chunks_that_make_another_hash_are_not_held_and_disturb_no_true_upload(agent, in_store):  # noqa: F811
    true, false = begin(agent, ONE), begin(agent, TWO, named=digest_of(whole(ONE)))
    send(agent, false, *TWO)
    assert finish(agent, false)[-1] == "digest_mismatch"
    assert missing(agent, whole(ONE))
    sweep.sweep_released()
    assert not in_store(SECOND)
    send(agent, true, FIRST)
    assert finish(agent, true)[-1] == "held"


def test_a_teams_chunks_are_its_own(agent, stranger):
    upload(agent, ONE)
    assert begin(stranger, TWO)["missing"] == [digest_of(piece) for piece in TWO]
    assert finish(stranger, begin(stranger, ONE))[-1] == "incomplete"
    assert send(stranger, begin(agent, TWO), SECOND).status_code == 404
    assert stranger.get(f"blobs/{digest_of(whole(ONE))}/chunks").status_code == 404


def test_a_blob_gives_its_list_and_only_its_own_chunks(agent):
    upload(agent, ONE), upload(agent, TWO)
    route = f"blobs/{digest_of(whole(ONE))}/chunks"
    assert agent.get(route).content == list_of(ONE)
    answer = agent.post(f"{route}/fetch", {"digests": [digest_of(FIRST), digest_of(SECOND)]})
    assert [each.data for each in read_pack(io.BytesIO(answer.getvalue()).read)] == [FIRST]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        encode_list([]),
        list_of(ONE)[:-1],
        list_of([b"too small to be any but the last", FIRST]),
        list_of([FIRST + b"too large"]),
        encode_list([ListedChunk(digest_of(FIRST), MIN_CHUNK), ListedChunk(digest_of(FIRST), MAX_PACKED)]),
    ],
    ids=["empty", "no chunks", "cut", "small", "large", "two sizes"],
)
def test_a_broken_list_is_refused(agent, body):
    assert agent.post(f"blobs/{digest_of(b'any')}/uploads", body).json()["code"] == "invalid_chunk_list"
    assert not ChunkList.objects.exists()


def test_limits_hold_before_any_chunk_is_stored(agent, settings):
    assert send(agent, begin(agent, ONE), SHARED, SECOND).json()["code"] == "unlisted_chunk"
    assert send(agent, {"upload": "%00"}, SHARED).json()["code"] == "upload_gone"
    settings.MAX_BLOB_BYTES = 2 * MAX_PACKED - 1
    assert begin(agent, TWO)["code"] == "too_large"
    assert not Chunk.objects.exists()


def test_a_purge_removes_the_chunks_that_no_kept_file_shares(agent, in_store):  # noqa: F811
    first, second = run_with(agent, ONE), run_with(agent, TWO)
    purge_and_sweep(first)
    assert not in_store(FIRST)
    assert fetch(agent, whole(TWO)) == whole(TWO)
    purge_and_sweep(second)
    assert not in_store(SHARED)
    assert not in_store(SECOND)
    assert not any(model.objects.exists() for model in (Chunk, ChunkList, ChunkUse, PendingRepack))


@pytest.mark.parametrize("pieces", [ONE, TWO], ids=["the same file", "another"])
def test_a_sweep_spares_the_chunks_that_an_upload_counts_on(agent, team, monkeypatch, pieces):
    run = run_with(agent, ONE)
    # The process ends between the removal of the blob and that of its list.
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "drop_unneeded_lists", lambda: None)
        purge_and_sweep(run)
    begun = begin(agent, pieces)
    sweep.sweep(team, thorough=True)
    assert ChunkList.objects.count() == 1
    send(agent, begun, *(piece for piece in pieces if digest_of(piece) in begun["missing"]))
    assert digest_of(SHARED) not in begun["missing"]
    assert finish(agent, begun)[-1] == "held"
    assert fetch(agent, whole(pieces)) == whole(pieces)


def test_a_download_goes_on_while_a_sweep_moves_its_chunks(agent):
    pieces = [SECOND, SECOND, SECOND, SHARED]
    doomed = run_with(agent, ONE)
    run_with(agent, pieces)
    download = agent.get(f"blobs/{digest_of(whole(pieces))}")
    purge_and_sweep(doomed)
    assert download.getvalue() == whole(pieces)


def test_an_abandoned_upload_goes_after_a_week_unless_the_team_is_on_hold(agent, team, in_store):  # noqa: F811
    upload(agent, ONE)
    send(agent, begin(agent, TWO), SECOND)
    ChunkList.objects.update(active_at=timezone.now() - timedelta(days=8))
    team.hold = "A lawsuit."
    team.save()
    sweep.sweep_released()
    assert in_store(SECOND)
    team.hold = ""
    team.save()
    sweep.sweep_released()
    assert not in_store(SECOND)
    assert fetch(agent, whole(ONE)) == whole(ONE)


def test_an_upload_goes_once_its_file_has_come_whole(agent):
    send(agent, begin(agent, ONE), FIRST)
    put(agent, whole(ONE))
    sweep.sweep_released()
    assert not Chunk.objects.exists()
    assert fetch(agent, whole(ONE)) == whole(ONE)


def test_an_upload_that_is_dropped_midway_adds_neither_chunks_nor_a_blob(agent, team, in_store):  # noqa: F811
    begun = begin(agent, ONE)
    send(agent, begun, *ONE)
    stale = uploads.find_upload(team, begun["upload"])
    checks = uploads.finish(stale)
    assert [next(checks).state for _ in ONE] == ["checking", "checking"]
    ChunkList.objects.update(active_at=timezone.now() - timedelta(days=8))
    sweep.sweep_released()
    assert next(checks).state == "incomplete"
    with pytest.raises(Problem, match="no such upload"):
        uploads.store_chunks(stale, read_pack(io.BytesIO(pack_of(FIRST)).read))
    assert not Blob.objects.exists()
    assert not in_store(FIRST)


def test_a_damaged_chunk_counts_against_each_of_its_files_until_either_is_sent_again(agent):
    upload(agent, ONE), upload(agent, TWO)
    damage(SHARED)
    assert fetch(agent, whole(ONE)) == "blob_corrupt"
    assert len(missing(agent, whole(ONE), whole(TWO))) == 2
    code, said = fsck()
    assert code == 1
    assert f"{digest_of(whole(TWO))} is corrupt" in said
    assert upload(agent, ONE) == [SHARED]
    assert not missing(agent, whole(ONE), whole(TWO))
    sweep.sweep_released()
    assert ChunkList.objects.count() == 2
    assert fsck()[0] == 0


def test_a_sound_read_clears_what_a_passing_fault_marked(agent):
    upload(agent, ONE), upload(agent, TWO)
    undo = damage(SHARED)
    assert fetch(agent, whole(ONE)) == "blob_corrupt"
    undo()
    assert fetch(agent, whole(ONE)) == whole(ONE)
    assert not missing(agent, whole(ONE), whole(TWO))


def test_no_file_is_built_on_a_lost_chunk_that_nobody_knew_of(agent):
    upload(agent, ONE)
    object_store().delete(Chunk.objects.get(digest=digest_of(SHARED)).key)
    begun = begin(agent, TWO)
    send(agent, begun, SECOND)
    assert finish(agent, begun)[-1] == "incomplete"
    assert upload(agent, TWO) == [SHARED]
    assert fetch(agent, whole(TWO)) == whole(TWO)
    assert f"{digest_of(whole(ONE))} is lost" in fsck()[1]


@pytest.mark.parametrize("mend", [upload, lambda api, pieces: put(api, whole(pieces))], ids=["chunks", "whole"])
def test_an_altered_list_is_found_and_replaced(agent, mend):
    upload(agent, ONE)
    ChunkList.objects.update(body=list_of(ONE[::-1]))
    assert fetch(agent, whole(ONE)) == "blob_corrupt"
    mend(agent, ONE)
    sweep.sweep_released()
    assert fetch(agent, whole(ONE)) == whole(ONE)
    assert not ChunkList.objects.filter(body=list_of(ONE[::-1])).exists()
