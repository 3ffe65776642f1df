"""In a container or an agent's sandbox, a run's folders lie on several mounts. A rerun meets the same ones."""

import shlex

import pytest

from sealcase.format.predicate import MountPoint
from sealcase.rerun.witness import seal_to_witness
from tests.client.desk import SEALCASE
from tests.client.rerun.test_engine import edited

WRITABLE = "--dev-bind / /"
AGENTS_SANDBOX = (
    "--ro-bind / / --dev /dev --proc /proc --bind $PWD $PWD --bind $TMPDIR $TMPDIR --bind ../store $SEALCASE_HOME"
)


def seal_among(desk, mounts, script):
    """Seal a shell line among the mounts that these options of bubblewrap make."""
    desk.store.mkdir(exist_ok=True)
    run = shlex.join([*SEALCASE, "run", "--", "sh", "-c", f"exec 2>&1; {script}; true"])
    said = desk.sh(f"bwrap --unshare-user {mounts} {run}")
    return desk.last(), said


@pytest.mark.parametrize(
    ("mounts", "script", "refusal"),
    [
        (f"{WRITABLE} --ro-bind data $PWD/data", "echo more >> data/a", "Read-only file system"),
        (f"{WRITABLE} --ro-bind data $PWD/data", "test -w data || echo closed", "closed"),
        (f"{WRITABLE} --bind data $PWD/data", "ln data/a b", "Invalid cross-device link"),
        (f"{WRITABLE} --bind data $PWD/data", "rm -r data", "Device or resource busy"),
        (f"{WRITABLE} --bind data/a $PWD/data/a", "echo new > data/b; mv data/b data/a", "Device or resource busy"),
        (AGENTS_SANDBOX, "mkdir ~/.tool; echo 1 > out; echo 2 > $TMPDIR/out", "Read-only file system"),
    ],
)
def test_a_rerun_is_refused_what_the_runs_mounts_refused(desk, mounts, script, refusal):
    desk.write(data__a="one\n")
    seal, said = seal_among(desk, mounts, script)
    assert refusal in said
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(edited(seal, files={"mounts": ()})).verdict == "changed"


@pytest.mark.parametrize("cache", [".cache", ".cache/deep/tool", ".pytest_cache"])
def test_a_cache_that_the_sandbox_left_writable_is_so_again(desk, cache):
    (desk.home / cache).mkdir(parents=True)
    desk.variables["XDG_CACHE_HOME"] = str(desk.home / cache)
    script = "touch ~/note; mkdir -p $XDG_CACHE_HOME/new && echo cached"
    seal, said = seal_among(desk, f"{AGENTS_SANDBOX} --bind $XDG_CACHE_HOME $XDG_CACHE_HOME", script)
    assert said.endswith("Read-only file system\ncached\n")
    assert desk.rerun(seal).verdict == "reproduced"


@pytest.mark.parametrize(
    "use",
    [
        "test -w ../shared",
        "test -w ../shared/deep/er",
        "touch ../shared/deep/er/new",
        "python -c \"import tempfile; tempfile.TemporaryFile(dir='../shared/deep')\"",
    ],
)
def test_a_writable_mount_that_the_run_came_across_is_writable_again(desk, use):
    shared = desk.folder / "shared"
    (shared / "deep/er").mkdir(parents=True)
    seal, said = seal_among(desk, f"{AGENTS_SANDBOX} --bind {shared} {shared}", f"test -w ~; {use} && echo writable")
    assert (said, seal.predicate.files.mounts[0]) == ("writable\n", MountPoint("/", read_only=True))
    assert desk.rerun(seal).verdict == "reproduced"


def test_mounts_that_made_no_difference_are_not_sealed(desk):
    desk.write(lib__shop_py="", app_py="import lib.shop")
    seal, _ = seal_among(desk, f"{AGENTS_SANDBOX} --ro-bind lib $PWD/lib", "python app.py > out")
    assert (seal.predicate.files.mounts, seal.predicate.files.git_boundaries) == ((), ())


def test_a_seal_names_no_mount_that_its_run_left_alone(desk):
    (desk.home / "private").mkdir()
    seal, _ = seal_among(desk, f"{AGENTS_SANDBOX} --bind ~/private ~/private", "touch ~/note out")
    mounts = {mount.path: mount.read_only for mount in seal.predicate.files.mounts}
    assert mounts[str(desk.project)] is False
    assert str(desk.home / "private") not in mounts


@pytest.mark.needs("git")
def test_git_gives_up_at_the_same_file_systems_top(desk):
    script = "mkdir $TMPDIR/new; git -C $TMPDIR/new status; git status"
    seal, said = seal_among(desk, f"{WRITABLE} --tmpfs $TMPDIR", script)
    assert "Stopping at filesystem boundary" in said
    assert str(desk.tmp) in seal.predicate.files.git_boundaries
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(edited(seal, files={"git_boundaries": ()})).verdict == "changed"


def test_a_seal_can_mount_nothing_of_this_machine(desk, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (desk.project / "link").symlink_to(outside)
    seal = desk.seal("test -e link/later || echo missing")
    (outside / "later").touch()
    paths = (
        f"{desk.project}/link",
        f"{desk.project}/link/later",
        f"{desk.project}/../../outside",
        "/..",
        "relative",
        "",
    )
    forged = edited(seal, files={"mounts": tuple(map(MountPoint, paths))})
    assert desk.rerun(forged).verdict == "reproduced"


def test_a_witness_meets_none_of_them(desk):
    seal = edited(desk.seal("true"), files={"mounts": (MountPoint("/", read_only=True),), "git_boundaries": ("/tmp",)})
    files = seal_to_witness(seal, None).predicate.files
    assert (files.mounts, files.git_boundaries) == ((), ())


def test_sys_is_a_file_system_of_its_own(desk):
    assert desk.rerun(desk.seal('test "$(stat -c %d /sys)" != "$(stat -c %d .)"')).verdict == "reproduced"
