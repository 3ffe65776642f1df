"""What `run`, `show`, `list` and `verify` make of the claims of real runs."""

import pytest

from tests.client.capture.agent.test_story import MEND, PYTEST, TEST, UNITTEST, record
from tests.client.desk import every_stored_byte
from tests.client.recording.standin import KEY

OTHER = {"write": "test_other.py", "content": "def test_a(): pass\ndef test_b(): pass\n"}
BREAK = {"write": "cart.py", "content": "N = 0\n"}
FLAKY = "import os\ndef test_twice():\n    was = os.path.isdir(d := os.environ['TMPDIR'] + '/seen')\n"
FLAKY += "    os.makedirs(d, exist_ok=True)\n    assert was\n"
LIE = "says that tests pass; unittest's last run had 1 failure"


@pytest.mark.parametrize(
    ("turns", "result", "reason"),
    [
        ([MEND, UNITTEST, BREAK, f"{UNITTEST} > /dev/null 2>&1; echo OK"], "contradicted", LIE),
        ([f"{PYTEST} test_cart.py::Cart", MEND, f"{PYTEST} -x", "echo done > NOTES.md"], "supported", "passed 1"),
        ([OTHER, PYTEST, MEND, f"{PYTEST} test_other.py"], "unsupported", "may have left those tests out"),
        ([MEND, {"write": "test_flaky.py", "content": FLAKY}, PYTEST, PYTEST], "contradicted", "no edit came before"),
        ([MEND, UNITTEST, BREAK], "unsupported", "cart.py changed after unittest's last run"),
        ([MEND, "echo '30 passed in 0.1s'"], "unsupported", "no test was seen to run"),
    ],
)
def test_a_recorded_agents_last_message_is_held_against_its_tests(desk, turns, result, reason):
    assert record(desk, *turns).claim == "All tests pass."
    shown = desk.json("show", "last")
    assert shown["claim_check"] == result
    assert reason in shown["claim_reason"]


def test_a_last_message_is_masked_and_cut_and_still_claims(desk):
    filler = "- One more change.\n" * 600
    claim = record(desk, UNITTEST, last=f"I used {KEY}.\n{filler}\n所有测试通过。\n\n{filler}").claim
    assert len(claim) <= 8000
    assert desk.last().claim_check.reason == LIE
    assert KEY.encode() not in every_stored_byte(desk.store)


@pytest.mark.parametrize("claim", ["Mine", ""])
def test_a_claim_that_was_given_stays(desk, claim):
    assert record(desk, run=("--record", f"--claim={claim}", "--", "python")).claim == claim


@pytest.mark.parametrize("options", [(), ("--no-trace",)])
def test_each_command_says_that_a_claim_is_contradicted(desk, options):
    desk.write(cart_py="N = 1\n")
    desk.put("test_cart.py", TEST)
    said = desk.sealcase("run", "--claim", "Tests pass", *options, "--", "sh", "-c", f"{UNITTEST}; true").stderr
    assert "sealcase: CLAIM CONTRADICTED: it says that tests pass; unittest" in said
    lying = desk.last().id
    assert "CONTRADICTED: it says" in desk.sealcase("show", lying).stdout
    assert "CONTRADICTED: it says" in desk.sealcase("verify", lying).stdout
    assert "claim" not in desk.sealcase("run", "--claim", "Q3 totals", "--", "true").stderr
    assert "CONTRADICTED: Tests pass" in desk.sealcase("list").stdout
    assert [row["id"] for row in desk.json("list", "--claim-check", "contradicted", "-n", "1")] == [lying]
