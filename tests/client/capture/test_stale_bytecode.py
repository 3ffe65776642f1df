import pytest

from tests.client.desk import gaps_of

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")


@pytest.mark.parametrize(
    ("edited", "at", "is_stale"),
    [("N = 2", "1700000000.9", True), ("N = 22", "1700000000.9", False), ("N = 2", "1700000001.9", False)],
)
def test_bytecode_from_before_an_edit_is_a_gap_and_a_cause(desk, edited, at, is_stale):
    desk.sh("echo 'N = 1' > job.py; touch -d @1700000000.1 job.py; python -c 'import job'")
    assert gaps_of(desk.seal("python -c 'import job'")) == []
    desk.sh(f"touch -d @1700000000.5 __pycache__/*; echo '{edited}' > job.py; touch -d @{at} job.py")
    seal = desk.seal("python -c 'import job; print(job.N)'")
    report = desk.rerun(seal)
    assert gaps_of(seal) == [("stale_bytecode", "job.py")] * is_stale
    assert report.verdict == ("changed" if is_stale else "reproduced")
    assert ("job.py" in [cause.subject for cause in report.causes]) == is_stale
