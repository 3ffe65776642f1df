"""The commands that read seals."""

import json
import os
import stat

import pytest
from msgspec import structs

from sealcase.format.digest import digest_of
from sealcase.format.documents.signed import sign_seal
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore


def test_list_and_show_describe_a_run_and_never_drive_the_terminal(desk):
    seal = desk.seal("echo made > out.txt; echo said", "--claim", "done\x1b[2J")
    assert [(row["id"], row["exit_code"], row["sent"]) for row in desk.json("list")] == [(seal.id, 0, False)]
    for words in (("list",), ("show", seal.id[:6].upper())):
        printed = desk.sealcase(*words).stdout
        assert "done\\x1b[2J" in printed
        assert "\x1b" not in printed
    added = {"id": seal.id, "claim_check": "unchecked", "claim_reason": None}
    assert desk.json("show", "last") == {**seal.fields, **added}
    assert json.loads(desk.sealcase("show", "last", "--envelope").stdout) == json.loads(seal.document)
    assert desk.sealcase("show", "last", "--stream", "stdout").stdout == "said\n"
    assert desk.sealcase("show", "last", "--artifact", "out.txt").stdout == "made\n"


def test_last_means_this_workspace(desk):
    desk.seal("true")
    desk.project = desk.home
    assert "there is no seal of" in desk.sealcase("show", "last", exits=64).stderr


def test_key_is_made_once_and_signs_the_seals(desk):
    pem = desk.sealcase("key").stdout
    assert pem == desk.seal("true").predicate.signer
    assert stat.S_IMODE((desk.store / "key").stat().st_mode) == 0o600


@pytest.mark.needs("git")
def test_restore_gives_the_workspace_as_it_was_before_the_run(desk):
    desk.write(a_txt="committed\n", _gitignore="*.log\n")
    desk.commit()
    desk.sh("echo dirty >> a.txt; echo new > b.sh; chmod 750 b.sh; mkdir empty; ln -s a.txt link; echo K=v > .env")
    os.utime(desk.project / "a.txt", ns=(0, 1_500_000_000_123_456_789))
    status = desk.sh("git status --short").replace("?? .env\n", "")
    desk.seal("rm a.txt; echo x > made.txt")
    assert desk.json("restore", "last", "../copy")["not_restored"] == [".env"]
    copy = desk.folder / "copy"
    assert sorted(os.listdir(copy)) == [".git", ".gitignore", "a.txt", "b.sh", "empty", "link"]
    assert (copy / "link").read_text() == "committed\ndirty\n"
    assert (copy / "a.txt").stat().st_mtime_ns == 1_500_000_000_123_456_789
    assert stat.S_IMODE((copy / "b.sh").stat().st_mode) == 0o750
    assert desk.sh("cd ../copy; git fsck --no-dangling; git status --short") == status
    assert "is not empty" in desk.sealcase("restore", "last", "../copy", exits=64).stderr


@pytest.mark.parametrize(
    ("script", "verdict", "code"),
    [("true", "reproduced", 0), ("echo $MODE", "changed", 1), ("test $MODE", "failed", 3), ("cat .env", "blocked", 4)],
)
def test_rerun_exits_by_verdict_and_touches_nothing(desk, script, verdict, code):
    desk.write(_env="A=b\n")
    desk.seal(f"echo x > made; {script}", env={"MODE": "Not-Ordinary"})
    (desk.project / "made").unlink()
    report = desk.json("rerun", "last", "--no-diagnose", exits=code)
    assert (report["verdict"], report["state"], report["isolation"]) == (verdict, "done", "sandbox")
    assert os.listdir(desk.project) == [".env"]
    assert os.listdir(desk.store / "cache/jobs") == []


def test_without_a_sandbox_another_keys_seal_needs_a_flag(desk):
    desk.seal("/bin/echo hi")
    (desk.store / "key").unlink()
    without = {"PATH": str(desk.tmp)}
    assert "--trust" in desk.sealcase("rerun", "last", env=without, exits=64).stderr
    assert desk.json("rerun", "last", "--trust", env=without)["isolation"] == "none"


def test_our_own_fork_of_another_keys_seal_needs_the_flag_too(desk):
    def forked(parent):
        with LocalStore(desk.store) as store:
            fork = sign_seal(structs.replace(parent.predicate, parent=parent.id), store.signing_key())
            Catalog(store).add(fork)
        return fork

    theirs = desk.seal("/bin/echo hi")
    desk.sealcase("rerun", forked(theirs).id, "--no-sandbox")
    (desk.store / "key").unlink()
    assert "--trust" in desk.sealcase("rerun", forked(forked(theirs)).id, "--no-sandbox", exits=64).stderr


def test_diff_shows_each_layer_and_only_what_the_runs_used(desk):
    desk.write(data_csv="name,total\na,1\n", unused_txt="1")
    first = desk.seal("cp data.csv out.csv", env={"TZ": "UTC"})
    desk.write(data_csv="name,total\na,2\n", unused_txt="2")
    second = desk.seal("cp data.csv out.csv", env={"TZ": "Asia/Tokyo"})
    found = {(each["layer"], each["subject"]): each for each in desk.json("diff", first.id, second.id)["differences"]}
    assert found.keys() - {("environment", "PYTHONHASHSEED")} == {
        ("environment", "TZ"),
        ("state", "data.csv"),
        ("artifact", "out.csv"),
    }
    assert found["environment", "TZ"]["message"] == "UTC -> Asia/Tokyo"
    assert found["artifact", "out.csv"]["diff"] == "row 2, total: 1 -> 2"
    assert "row 2, total" in desk.sealcase("diff", first.id, "last", "--exit-code", exits=1).stdout
    assert "nothing" in desk.sealcase("diff", "last", "last", "--exit-code").stdout


def test_diff_lists_what_does_not_count_apart_and_exits_0_for_it(desk):
    first, second = (desk.seal("head -c 8 /dev/urandom | od -An -tu8 >&2") for _ in range(2))
    assert [each["subject"] for each in desk.json("diff", first.id, second.id)["not_counted"]] == ["stderr"]
    assert "nothing that counts differs" in desk.sealcase("diff", first.id, second.id, "--exit-code").stdout


def test_find_tells_the_run_that_made_a_file_from_those_that_read_it(desk):
    made = desk.seal("echo rows > data")
    read = desk.seal("cat data")
    desk.seal("true")
    scanned = desk.seal("true", "--no-trace")
    for given in ("data", "SHA256:" + digest_of(b"rows\n").upper()):
        runs = [(run["id"], run["role"], run["path"]) for run in desk.json("find", given)["runs"]]
        assert runs == [(scanned.id, "may_have_read", "data"), (read.id, "read", "data"), (made.id, "made", "data")]
    assert desk.json("find", "0" * 64, exits=1)["runs"] == []


def test_doctor_says_what_is_limited_and_what_is_broken(desk):
    def statuses(**options):
        return {check["name"]: check["status"] for check in desk.json("doctor", **options)["checks"]}

    assert [statuses()[name] for name in ("trace", "sandbox", "install")] == ["ok"] * 3
    assert [statuses(env={"PATH": str(desk.tmp)})[name] for name in ("trace", "sandbox")] == ["ok", "limited"]
    desk.put("site/sealcase-1.dist-info/METADATA", "Name: sealcase\nVersion: 1\n")
    desk.write(sealcase_toml="[compare]\nignroe = []\n")
    broken = statuses(env={"PYTHONPATH": str(desk.project / "site")}, exits=1)
    assert (broken["install"], broken["project"]) == ("broken", "broken")


def test_diff_tells_a_deletion_from_a_write(desk):
    desk.write(a="1", b="1")
    first = desk.seal("rm a b")
    desk.write(a="1", b="1")
    second = desk.seal("echo 2 | tee b c")
    found = {each["subject"]: each["message"] for each in desk.json("diff", first.id, second.id)["differences"]}
    assert [found[name] for name in "abc"] == [
        "only the first run deleted it",
        "the first run deleted it, and the second wrote it",
        "only the second run wrote it",
    ]
