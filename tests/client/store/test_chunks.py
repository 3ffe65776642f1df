"""Very large files in the local store."""

import os
import random

import pytest

from sealcase.errors import BlobCorrupt, BlobMissing
from sealcase.format.digest import digest_of
from sealcase.store import draft_pack, writer
from sealcase.store.chunk_list import encode_list
from sealcase.store.chunk_writer import ChunkWriter
from sealcase.store.local import LocalStore
from sealcase.store.trim import trim
from sealcase.store.writer import BlobWriter
from tests.client.desk import every_stored_byte
from tests.fixtures import chunked
from tests.fixtures.released import unpacked

OLD = random.Random(1).randbytes(6 << 20)
INSERTED = random.Random(2).randbytes(60_000)
NEW = OLD[: 3 << 20] + INSERTED + OLD[3 << 20 :]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("SEALCASE_WHOLE_FILE_BYTES", "2M")
    with LocalStore(tmp_path / "own-store") as store:
        yield store


def put(store, *contents):
    with BlobWriter(store) as blobs:
        digests = [blobs.put(content) for content in contents]
        blobs.commit()
    return digests


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.glob("*"))


def test_an_insertion_stores_little_more_than_itself(store):
    old, new = put(store, OLD, NEW)
    assert bytes_in(store.folder / "chunks") < len(NEW) + (1 << 20)
    assert store.read(old) == OLD
    assert store.read(new) == NEW
    assert not bytes_in(store.folder / "blobs")
    assert not bytes_in(store.scratch)


def test_chunks_are_compressed_and_smaller_files_stay_whole(store):
    text = b"".join(b"line %d\n" % number for number in range(400_000))
    cut, kept_whole = put(store, text, OLD[: 2 << 20])
    assert bytes_in(store.folder / "chunks") < len(text) / 3
    assert store.read(cut) == text
    assert store.large_path(kept_whole).read_bytes() == OLD[: 2 << 20]


def test_installed_software_stays_whole_up_to_twice_the_limit(store):
    with BlobWriter(store) as blobs:
        smaller, larger = (blobs.put_stream([OLD[:size]], is_software=True)[0] for size in (4 << 20, 5 << 20))
        blobs.commit()
    assert store.large_path(smaller).exists()
    assert store.chunk_list(larger)


def test_a_file_stays_whole_if_its_chunks_would_not_fit_beside_its_draft(store, monkeypatch):
    monkeypatch.setattr(writer, "_free_bytes", lambda _: len(OLD))
    (old,) = put(store, OLD)
    assert store.large_path(old).read_bytes() == OLD


def test_a_withdrawn_file_leaves_no_chunk(store, monkeypatch):
    monkeypatch.setattr(draft_pack, "_FULL_BYTES", 1 << 20)
    with BlobWriter(store) as blobs:
        old, new = blobs.put(OLD), blobs.put(NEW)
        # These fill packs, which are published meanwhile.
        for _ in range(16):
            blobs.put(os.urandom(1 << 20))
        blobs.settle()
        assert b"".join(blobs.stream(new)) == NEW
        blobs.withdraw({new})
        blobs.commit()
    assert store.missing([old, new]) == [new]
    assert INSERTED[:64] not in every_stored_byte(store.folder)


def test_a_crash_before_the_list_leaves_a_missing_file_and_chunks_for_gc(store, monkeypatch):
    def crash(self, *_):
        self.commit()
        raise KeyboardInterrupt

    monkeypatch.setattr(ChunkWriter, "put_list", crash)
    with pytest.raises(KeyboardInterrupt):
        put(store, OLD)
    assert store.missing([digest_of(OLD)])
    assert trim(store, []).bytes > len(OLD)
    assert not bytes_in(store.folder / "chunks")


def damage_first_chunk(store):
    place = store.place(store.chunk_list(digest_of(OLD))[0].digest, "chunks")
    with store.chunk_pack_path(place.pack).open("r+b") as pack:
        pack.seek(place.start + 100)
        pack.write(b"damage")


def test_a_damaged_chunk_is_missed_by_both_files_and_mended_by_either(store):
    old, new = put(store, OLD, NEW)
    damage_first_chunk(store)
    with pytest.raises(BlobCorrupt, match=old):
        store.read(old)
    with pytest.raises(BlobMissing, match=new):
        store.read(new)
    assert store.missing([old, new]) == [old, new]
    put(store, OLD)
    assert store.read(new) == NEW


def test_a_new_file_is_not_built_on_damage_that_nobody_knew_of(store):
    (old,) = put(store, OLD)
    damage_first_chunk(store)
    (new,) = put(store, NEW)
    assert store.read(new) == NEW
    assert store.read(old) == OLD


def test_a_wrong_list_gives_no_bytes_and_is_replaced(store):
    (old,) = put(store, OLD)
    first, second, *rest = store.chunk_list(old)
    store.index.execute("UPDATE chunk_lists SET list = ?", (encode_list([second, first, *rest]),))
    with pytest.raises(BlobCorrupt):
        store.read(old)
    put(store, OLD)
    assert store.read(old) == OLD


def test_gc_takes_only_a_forgotten_seals_own_chunks_and_the_rest_bundles_and_reruns(desk):
    desk.variables["SEALCASE_WHOLE_FILE_BYTES"] = "4M"
    desk.write(large=NEW)
    forgotten = desk.seal("true")
    desk.write(large=OLD)
    kept = desk.seal("wc -c large")
    assert INSERTED[:64] in every_stored_byte(desk.store / "chunks")
    desk.sealcase("gc", "--forget", forgotten.id)
    assert INSERTED[:64] not in every_stored_byte(desk.store)
    desk.sealcase("export", kept.id, "-o", "../run.bundle")
    elsewhere = {"SEALCASE_HOME": str(desk.folder / "other-store")}
    desk.sealcase("import", "../run.bundle", env=elsewhere)
    assert desk.json("rerun", kept.id, env=elsewhere)["verdict"] == "reproduced"


def test_version_1_of_the_format_still_opens(tmp_path):
    with LocalStore(unpacked(chunked.ARCHIVE, tmp_path) / "store") as store:
        for content in chunked.VERSIONS:
            assert len(store.chunk_list(digest_of(content))) > 1
            assert store.read(digest_of(content)) == content
