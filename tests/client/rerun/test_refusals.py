"""A rerun is refused what the sealed user was. `tests/roots` seals such a run as a real ordinary user."""

import pytest

from sealcase.config import RerunLimits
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
def test_root_may_write_in_dev_only_if_the_run_did_and_within_the_memory_limit(desk):
    seal = edited(desk.seal("head -c 1 /dev/zero > /dev/null; sleep 0"), context={"uid": 0, "gid": 0})
    small = edited(seal, entry_command=("sh", "-c", "head -c 1 /dev/zero > /dev/new"))
    assert "Read-only file system" in desk.rerun(small).stderr_tail
    assert desk.rerun(edited(small, made_files_in_dev=True)).verdict == "reproduced"
    fill = ("sh", "-c", "head -c 200M /dev/zero > /dev/new; sleep 20")
    large = edited(seal, entry_command=fill, made_files_in_dev=True)
    assert desk.rerun(large, limits=RerunLimits(memory_bytes=64 << 20)).causes[0].subject == "memory limit"
