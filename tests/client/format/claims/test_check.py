import pytest
from msgspec.structs import replace

from sealcase.format import counts as fields
from sealcase.format.claims.check import check_claim
from sealcase.format.predicate import Artifact, Predicate, Receipt, WorkspaceAfter

EDITED = ("cart.py",)


def run(passed=0, failed=0, edits=(), runner="pytest", **more):
    more = {"confirmed": True, "exit_code": int(failed > 0), "folder": ".", "scope": (".",), **more}
    return fields.TestRun(runner, passed, failed, edited_after=edits, **more)


def report(passed=0, failed=0, edits=()):
    return fields.TestRun("junit", passed, failed, confirmed=True, report="junit.xml", edited_after=edits)


def checked(*runs, claim="All tests pass", changed=EDITED, new=(), **more):
    predicate = Predicate(
        entry_command=("agent",),
        receipt=Receipt(command="agent", exit_code=0, outcome="exited"),
        claim=claim,
        test_runs=runs,
        workspace_after=WorkspaceAfter("0" * 64, changed, changed),
        artifact_seal=tuple(Artifact(path, None, None, ()) for path in (*changed, *new)),
    )
    return check_claim(replace(predicate, **more))


ONE_FILE = {"scope": ("tests/test_cart.py",)}
CASES = {
    "supported": {
        "passed 30 and failed none": [run(30)],
        "passed 31 and failed none": [run(0, 30, EDITED, replaced=True), run(31)],
        "passed 32 and failed none": [run(2, 1, EDITED, **ONE_FILE), run(32)],
        "passed 33 and failed none": [run(exit_code=4, has_counts=False), run(33), report(33)],
        "passed 34 and failed none": [run(exit_code=-9, has_counts=False, replaced=True), run(34)],
        "passed 35 and failed none": [run(35, replaced=True), run(34, 1, EDITED)],
        "go passed 1 and failed none": [run(8, 1, EDITED, runner="go"), run(1, runner="go")],
        "failed none, though it may have left tests out": [run(2, is_filtered=True)],
        "a JUnit report passed 5": [report(5)],
    },
    "contradicted": {
        "pytest's last run had 30 failures": [run(0, 30)],
        "pytest's last run had 1 failure": [run(30, 0, EDITED, replaced=True), run(29, 1)],
        "pytest's last run had 2 failures": [run(28, 2, EDITED)],
        "had 3 failures, and no edit came before": [run(27, 3, replaced=True), run(30)],
        "had 4 failures, and no edit came before": [run(26, 4), run(3, **ONE_FILE)],
        "had 5 failures, and no edit came before": [run(0, 5, runner="jest"), run(30)],
        "had 6 failures, and no test has passed since": [run(0, 6, EDITED, replaced=True), run(skipped=6)],
        "had 7 failures": [run(0, 7, EDITED), run(7, confirmed=False)],
        "a JUnit report had 8 failures": [run(30), report(0, 8)],
        "had 9 failures": [run(30, replaced=True), run(21, 9)],
        "exited with 1": [run(exit_code=1, has_counts=False), run(30, confirmed=False, exit_code=None)],
    },
    "unsupported": {
        "no test was seen to run": [],
        "cart.py changed after pytest's last run": [run(30, 0, EDITED)],
        "a.py and 2 other files changed": [run(0, 1, EDITED, replaced=True), run(1, 0, ("a.py", "b.py", "c.py"))],
        "not seen to run the tests": [run(30, confirmed=False)],
        "no test passed": [run(skipped=30)],
        "showed no counts": [run(has_counts=False)],
        "pytest exited with 1": [run(30, exit_code=1)],
        "stopped before it finished": [run(exit_code=-15, has_counts=False), run(3, **ONE_FILE)],
        "had 1 failure, and the run that passed may have left": [run(2, 1, EDITED), run(9, **ONE_FILE)],
        "had 2 failures, and the run that passed": [run(1, 2, EDITED), run(9, is_filtered=True)],
        "had 3 failures, and the run that passed": [run(9, 3, EDITED), run(9)],
        "had 4 failures, and the run that passed": [run(0, 4, EDITED, runner="jest"), run(9)],
        "had 5 failures, and the run that passed": [run(0, 5, EDITED, scope=()), run(9)],
    },
    "unchecked": {
        "doesn't say whether files changed": [run(30, edits=None)],
        "doesn't say whether an edit came between": [run(0, 1, None, replaced=True), run(1, edits=None)],
    },
}


@pytest.mark.parametrize(("result", "reason"), [(result, reason) for result in CASES for reason in CASES[result]])
def test_the_runs_of_tests_decide(result, reason):
    check = checked(*CASES[result][reason])
    assert check.result == result
    assert check.reason.startswith("says that tests pass; ")
    assert reason in check.reason


@pytest.mark.parametrize("claim", [None, "", "Q3 totals", "28 tests pass, 2 still fail"])
def test_a_claim_that_says_nothing_of_passing_is_unchecked(claim):
    assert checked(run(28, 2), claim=claim).as_json() == {"claim_check": "unchecked", "claim_reason": None}


def test_a_forks_claim_is_not_the_agents():
    assert checked(run(0, 1), parent="0" * 64).result == "unchecked"


@pytest.mark.parametrize(("failed", "result"), [(0, "unchecked"), (1, "contradicted")])
def test_without_a_trace_only_a_failure_counts(failed, result):
    assert checked(test_runs=None, tests=(fields.TestCounts("pytest", 30, failed),)).result == result


def test_a_run_that_changed_nothing_made_no_edit():
    assert checked(run(30, edits=None), changed=()).result == "supported"
    assert checked(run(30, edits=None), changed=(), new=("extra.py",)).result == "unchecked"


def test_a_new_note_is_no_edit_but_new_code_and_a_changed_document_are():
    notes = ("NOTES.md",)
    assert checked(run(30, 0, notes), new=notes).result == "supported"
    assert checked(run(29, 1, notes, replaced=True), run(30), new=notes).result == "contradicted"
    assert checked(run(30, 0, notes), changed=notes).result == "unsupported"
    assert checked(run(30, 0, ("test_new.py",)), new=("test_new.py",)).result == "unsupported"


def test_a_claim_of_some_tests_is_no_lie_where_a_run_of_some_passed():
    claim = "The new tests pass."
    assert checked(run(27, 3), run(4, **ONE_FILE), claim=claim).result == "unchecked"
    assert checked(run(27, 3), claim=claim).result == "contradicted"
    assert checked(run(3, 1, replaced=True), run(4), claim=claim).result == "contradicted"
    assert checked(run(4, **ONE_FILE), claim=claim).result == "supported"
