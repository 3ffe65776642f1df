"""A rerun sees what `tail` cut off, whether that came through a pipe or from a file."""

import pytest

from sealcase.rerun.attempt import Attempt

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")

RUNNER = """
import os
for number in range(5000)[:: int(os.environ.get("STEP", 1))]:
    print(f"test case_{number}{os.environ.get('ENDING', '') * (number == 4999)} ... ok")
print("test result: ok. 5000 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out")
"""
TO_FILE = 'python runner.py > "$TMPDIR/out"; tail -n 9 {}"$TMPDIR/out"; rm "$TMPDIR/out"'


@pytest.mark.parametrize("script", ["python runner.py | tail -9", TO_FILE.format(""), TO_FILE.format("< ")])
def test_the_sealed_tests_are_looked_for_in_all_that_tail_was_given(desk, monkeypatch, script):
    desk.write(runner_py=RUNNER)
    seal = desk.seal(script)
    variables = {"STEP": "-1"}
    run = Attempt.run
    monkeypatch.setattr(Attempt, "run", lambda attempt: run(attempt, variables))
    report = desk.rerun(seal)
    assert (report.verdict, report.masked) == ("reproduced", ("test_order",))
    assert desk.rerun(seal, system="host").verdict == "reproduced"
    variables["ENDING"] = "_renamed"
    assert desk.rerun(seal).verdict == "changed"
