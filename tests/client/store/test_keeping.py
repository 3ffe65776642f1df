"""Bundles, trimming, damage, and many clients on one store."""

import os
import shutil

from sealcase.format.digest import digest_of
from tests.client.desk import every_stored_byte


def test_a_bundle_reruns_where_there_is_nothing_else(desk):
    desk.write(small="1", large=os.urandom(3 << 20))
    desk.put("../home/rates", "7")
    seal = desk.seal("cat small large ~/rates > out; python -c 'print(1)'")
    desk.sealcase("export", "last", "-o", "../run.bundle")
    for folder in (desk.store, desk.home, desk.project):
        shutil.rmtree(folder)
        folder.mkdir()
    for _ in range(2):
        assert desk.sealcase("import", "../run.bundle").stdout.strip() == seal.id
    assert desk.json("rerun", seal.id[:8])["verdict"] == "reproduced"


def test_a_damaged_bundle_adds_no_seal(desk):
    desk.seal("echo x > out")
    desk.sealcase("export", "last", "-o", "../run.bundle")
    whole = (desk.folder / "run.bundle").read_bytes()
    shutil.rmtree(desk.store)
    for damaged in (whole[:-1], whole + b"\0", whole[:-50] + bytes([whole[-50] ^ 1]) + whole[-49:], b"", b"text"):
        desk.put("bad.bundle", damaged)
        assert "was not imported" in desk.sealcase("import", "bad.bundle", exits=1).stderr
    assert desk.json("list") == []


def test_damage_is_found_stops_an_export_and_is_mended_by_an_import(desk):
    desk.write(large=(content := os.urandom(2 << 20)))
    desk.seal("true")
    desk.sealcase("export", "last", "-o", "../good.bundle")
    for _ in range(2):
        (desk.store / "blobs" / digest_of(content)).write_bytes(content[::-1])
        desk.sealcase("verify", "last", exits=1)
        desk.sealcase("export", "last", "-o", "../bad.bundle", exits=125)
        desk.sealcase("import", "../good.bundle")
        desk.sealcase("verify", "last")
    assert [name for name in os.listdir(desk.folder) if "bundle" in name or name.startswith(".")] == ["good.bundle"]


def test_gc_keeps_the_only_copy_unless_told_and_then_really_removes_its_bytes(desk):
    desk.write(shared="needed by both", old="only in the first")
    first = desk.seal("rm old")
    second = desk.seal("cat shared")
    assert desk.json("gc", "--keep", "1")["kept_unsent"] == [first.id]
    assert desk.json("gc", "--keep", "1", "--unsent", "--dry-run")["removed"]["seals"] == [first.id]
    desk.sealcase("verify", first.id)
    desk.sealcase("gc", "--keep", "1", "--unsent")
    assert [row["id"] for row in desk.json("list")] == [second.id]
    assert b"only in the first" not in every_stored_byte(desk.store)
    assert desk.rerun(second).verdict == "reproduced"


def test_a_file_is_stored_again_after_gc_removed_its_bytes(desk):
    desk.write(data="unchanged")
    desk.seal("true"), desk.seal("true")
    desk.sealcase("gc", "--older-than", "0", "--unsent")
    desk.sealcase("verify", desk.seal("true").id)


def test_gc_removes_nothing_while_a_seal_is_damaged(desk):
    desk.write(data="evidence")
    seal = desk.seal("true")
    (desk.store / "seals" / f"{seal.id}.json").write_text("{}")
    assert "nothing was removed" in desk.sealcase("gc", exits=125).stderr
    assert b"evidence" in every_stored_byte(desk.store)


def test_twenty_clients_and_gc_share_one_new_store(desk):
    desk.write(data="shared")
    runs = [desk.start("run", "--no-trace", "--", "echo", str(number)) for number in range(20)]
    trims = [desk.start("gc", "--wait", "200") for _ in range(2)]
    said = [process.communicate(timeout=280)[1] for process in runs + trims]
    assert [process.returncode for process in runs + trims] == [0] * 22, said
    seals = desk.json("list")
    assert len(seals) == 20
    desk.put("../key.pem", desk.sealcase("key").stdout)
    for row in seals[::7]:
        desk.sealcase("verify", row["id"], "--key", "../key.pem")
