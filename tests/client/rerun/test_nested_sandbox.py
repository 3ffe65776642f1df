"""A run that makes a sandbox of its own is sealed by our paths, and reruns within our sandbox's limits."""

import os
import shlex

import pytest
from msgspec import structs

from sealcase.config import RerunLimits
from sealcase.host.mount_table import MountTable
from tests.client.desk import gaps_of

SYSTEM = "--ro-bind /usr /usr --ro-bind /bin /bin --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 --dev /dev"


def sandboxed(script, mounts=""):
    return f"bwrap --unshare-user --unshare-pid --unshare-net {SYSTEM} {mounts} sh -c {shlex.quote(script)}"


def test_paths_are_mapped_back_and_the_run_reproduces(desk):
    data = desk.folder / "my data"
    desk.put(data / "prices", "1\n")
    desk.put(data / "log", "earlier\n")
    desk.put(data / "unused", "2\n")
    (data / "latest").symlink_to("/data/prices")
    # The same paths mean other files outside.
    desk.put(desk.home / "scratch", "never read\n")
    script = f"cat /data/latest > {desk.home}/scratch; cat {desk.home}/scratch /data/log > out; echo later >> /data/log"
    seal = desk.seal(sandboxed(script, f"--bind . /work --bind '{data}' /data --tmpfs {desk.home} --chdir /work"))

    assert gaps_of(seal) == []
    assert {artifact.path for artifact in seal.predicate.artifact_seal} == {"out", f"{data}/log"}
    read = {f"/{name}": entry for name, entry in desk.listing(seal.predicate.files.inputs).items()}
    assert desk.read(read[f"{data}/prices"].ref) == b"1\n"
    assert desk.read(read[f"{data}/log"].ref) == b"earlier\n"
    assert not {f"{data}/unused", f"{desk.home}/scratch"} & read.keys()
    report = desk.rerun(seal, allows_nesting=True)
    assert report.verdict == "reproduced", report.causes

    refused = desk.rerun(seal)
    assert refused.verdict == "blocked"
    assert refused.causes[0].fix == "SEALCASE_RERUN_NESTED_SANDBOXES=1"

    silent = structs.replace(seal, predicate=structs.replace(seal.predicate, made_user_namespace=False))
    assert desk.rerun(silent, allows_nesting=True).verdict == "failed"


def test_git_logs_what_it_reads_from_a_pack_in_there(desk):
    desk.write(a="earlier\n")
    desk.commit()
    desk.write(a="later\n")
    desk.commit()
    desk.sh("git gc -q")
    seal = desk.seal(sandboxed("git show HEAD~:a", f"--ro-bind . {desk.project}"))

    assert gaps_of(seal) == []
    assert desk.read(seal.predicate.streams.stdout) == b"earlier\n"
    assert desk.rerun(seal, allows_nesting=True).verdict == "reproduced"


@pytest.mark.parametrize(
    "script",
    [
        sandboxed("true", "--unshare-cgroup"),
        sandboxed("cat /hidden/a", "--overlay-src one --overlay-src two --ro-overlay /hidden"),
        "exec 7< one; " + sandboxed("cat /proc/self/fd/7/a", "--bind /proc /proc"),
    ],
    ids=["cgroup namespace", "overlay", "folder from outside"],
)
def test_what_cant_be_mapped_or_rerun_is_a_gap(desk, script):
    desk.write(one__a="a\n", two__b="b\n")
    if desk.sh(f"({script}) > /dev/null 2>&1 || echo refused"):
        pytest.skip("this machine's bubblewrap or kernel can't do that")
    assert "unobserved" in dict(gaps_of(desk.seal(script)))


def test_a_proc_of_its_own_is_no_false_alarm(desk):
    report = desk.rerun(desk.seal(sandboxed("true", "--proc /proc")), allows_nesting=True)
    assert report.verdict == ("blocked" if os.geteuid() == 0 else "reproduced")


def with_command(seal, script):
    return structs.replace(seal, predicate=structs.replace(seal.predicate, entry_command=("sh", "-c", script)))


@pytest.mark.needs("unshare", "mount")
def test_our_protections_hold_in_there(desk):
    seal = desk.seal(sandboxed("true") + "; unshare -V; mount -V; head -c1 /dev/zero; sleep 0; touch /dev/null")
    inside = "unshare --map-root-user --mount"

    def complaint(script):
        return desk.rerun(with_command(seal, f"{script}; exit 9"), allows_nesting=True).stderr_tail or ""

    assert complaint(f"{inside} mount -t tmpfs none /tmp") == ""
    assert "Read-only file system" in complaint(f"{inside} sh -c 'mount -o remount,bind,rw /dev; touch /dev/new'")
    assert "Operation not permitted" in complaint(f"{inside} --cgroup sleep 0")

    fill = f"{inside} sh -c 'mount -t tmpfs none /tmp; head -c 200M /dev/zero > /tmp/a; sleep 20'"
    report = desk.rerun(with_command(seal, fill), allows_nesting=True, limits=RerunLimits(memory_bytes=64 << 20))
    assert report.causes[0].subject == "memory limit"


def test_a_covered_mount_is_passed_over():
    table = MountTable(
        b"1 0 8:1 / / rw - ext4 /dev/a rw\n"
        b"2 1 0:5 / /srv/cache rw - tmpfs none rw\n"
        b"3 1 8:1 /home/my\\040data /srv rw shared:1 - ext4 /dev/a rw\n"
    )
    assert table.mount_at("/srv/cache/a").place_of("/srv/cache/a") == "/home/my data/cache/a"
    assert table.paths_to("8:1", "/home/my data/a") == ["/home/my data/a", "/srv/a"]
    assert table.paths_to("8:1", "/srv/a") == []
    assert table.paths_to("0:5", "/a") == []
