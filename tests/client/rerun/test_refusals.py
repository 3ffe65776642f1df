"""A rerun is refused what the sealed user was. `tests/roots` seals such a run as a real ordinary user."""

import pytest

from sealcase.format.predicate import Refusal
from sealcase.rerun.restore.refusals import take_away_rights
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.rerun.witness import seal_to_witness
from tests.client.rerun.test_engine import edited


@pytest.mark.usefixtures("tracer_and_sandbox")
def test_a_rerun_is_refused_but_a_witness_is_not(desk):
    (desk.home / "shared").mkdir()
    seal = desk.seal("touch ~/shared/new")
    refusals = (Refusal(str(desk.home / "shared"), 5),)
    seal = edited(seal, context={"uid": 1000, "gid": 1000}, files={"refusals": refusals})
    assert "Permission denied" in desk.rerun(seal).stderr_tail
    assert desk.rerun(seal_to_witness(seal, None)).verdict == "reproduced"


@pytest.mark.parametrize("path", ["/link", "/link/", "/link/file", "/../outside", "/../outside/file", "outside"])
def test_a_refusal_leads_nowhere_outside_the_copy(tmp_path, path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").touch()
    modes = [each.stat().st_mode for each in (outside, outside / "file")]
    (tmp_path / "top").mkdir()
    writer = TreeWriter(tmp_path / "top")
    writer.make_link("/link", str(outside))
    take_away_rights([Refusal(path, 0)], writer, is_taken=lambda _: False)
    assert [each.stat().st_mode for each in (outside, outside / "file")] == modes


@pytest.mark.usefixtures("tracer_and_sandbox")
def test_root_may_write_in_dev_only_if_the_run_did(desk):
    seal = edited(desk.seal("head -c 1 /dev/zero > /dev/null"), context={"uid": 0, "gid": 0})
    small = edited(seal, entry_command=("sh", "-c", "head -c 1 /dev/zero > /dev/new"))
    assert "Read-only file system" in desk.rerun(small).stderr_tail
    report = desk.rerun(edited(small, made_files_in_dev=True))
    assert (report.verdict, report.not_compared) == ("reproduced", ("/dev/new",))
    as_ever = "echo > /dev/stderr && head -c 0 /dev/urandom && test -c /dev/ptmx && ! echo > /dev/.sealcase/new"
    assert desk.rerun(edited(seal, entry_command=("sh", "-c", as_ever), made_files_in_dev=True)).exit_code == 0


@pytest.mark.parametrize(
    ("rights", "is_empty", "left"), [(0, True, 0), (5, True, 5), (1, True, 5), (3, True, 7), (0, False, 5)]
)
def test_no_refusal_hides_files_from_the_comparison(tmp_path, rights, is_empty, left):
    writer = TreeWriter(tmp_path)
    writer.make_folder("/homes" if is_empty else "/homes/me")
    take_away_rights([Refusal("/homes", rights)], writer, is_taken=lambda _: False)
    assert (tmp_path / "homes").stat().st_mode >> 6 & 7 == left
