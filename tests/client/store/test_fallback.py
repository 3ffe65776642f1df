"""Where the store can't be written, runs are sealed in the temp folder, and the next command outside brings them in."""

import json
import os
import subprocess

import pytest

from tests.client.desk import SEALCASE


@pytest.fixture
def shop(desk):
    desk.write(f="1\n")
    desk.commit()
    desk.fallback = desk.tmp / f"sealcase-{os.getuid()}"
    return desk


def sandboxed(desk, *words, hide=(), env=None):
    """Only the project and the temp folder can be written, and there is no network."""
    mounts = [word for folder in (desk.project, desk.tmp) for word in ("--bind", folder, folder)]
    hidden = [word for folder in hide for word in ("--tmpfs", folder, "--remount-ro", folder)]
    bwrap = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-net", *mounts, *hidden]
    variables = desk.variables | (env or {})
    return subprocess.run([*bwrap, *SEALCASE, *words], cwd=desk.project, env=variables, capture_output=True, text=True)


def test_a_machines_first_run_may_be_in_a_sandbox(shop):
    assert "sealed" in sandboxed(shop, "run", "--", "cat", "f").stderr
    assert "OK" in shop.sealcase("check", "--command", "cat f").stdout
    assert "reproduced" in shop.sealcase("rerun", "last").stdout


def test_a_sandbox_signs_with_the_machines_key_and_keeps_the_order_of_runs(shop):
    keyid = shop.json("key")["keyid"]
    command = "cat ../flag"
    shop.put(shop.folder / "flag", "")
    sandboxed(shop, "run", "--no-trace", "--", *command.split())
    assert sandboxed(shop, "check", "--command", command).returncode == 0
    assert json.loads(sandboxed(shop, "key", "--json").stdout)["keyid"] == keyid
    assert not (shop.fallback / "key").exists()
    (shop.folder / "flag").unlink()
    shop.sealcase("run", "--", *command.split(), exits=1)
    assert [row["exit_code"] for row in shop.json("list")] == [1, 0]
    shop.sealcase("check", "--command", command, exits=4)


def test_a_sandbox_without_the_key_is_not_vouched_for(shop):
    keyid = shop.json("key")["keyid"]
    sandboxed(shop, "run", "--", "cat", "f", hide=[shop.store])
    shop.sealcase("check", "--command", "cat f", exits=8)
    assert shop.json("key")["keyid"] == keyid


def test_claude_codes_own_temp_folder_is_looked_in(shop):
    (inner := shop.tmp / f"claude-{os.getuid()}").mkdir()
    sandboxed(shop, "run", "--", "cat", "f", env={"TMPDIR": str(inner)})
    assert len(shop.json("list", env={"CLAUDECODE": "1"})) == 1


def test_another_store_does_not_take_the_seals(shop):
    sandboxed(shop, "run", "--", "cat", "f")
    assert shop.json("list", env={"SEALCASE_HOME": str(shop.folder / "other")}) == []
    assert len(shop.json("list")) == 1


@pytest.mark.parametrize("fault", ["mode", "link", "workspace"])
def test_an_unsafe_fallback_is_not_written(shop, fault):
    env = {"TMPDIR": str(shop.project)} if fault == "workspace" else {}
    if fault == "mode":
        shop.fallback.mkdir(mode=0o755)
    if fault == "link":
        (shop.tmp / "elsewhere").mkdir(mode=0o700)
        shop.fallback.symlink_to("elsewhere")
    done = sandboxed(shop, "run", "--", "cat", "f", env=env)
    assert done.stdout == "1\n"
    assert "NOT SEALED" in done.stderr
    assert not list(shop.folder.rglob("index.sqlite3"))


def test_an_unsafe_or_damaged_fallback_is_not_read(shop):
    sandboxed(shop, "run", "--", "cat", "f")
    shop.fallback.chmod(0o755)
    assert shop.json("list") == []
    shop.fallback.chmod(0o700)
    for pack in (shop.fallback / "packs").iterdir():
        pack.write_bytes(b"damaged")
    assert shop.json("list") == []
