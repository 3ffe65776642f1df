"""Each agent's last message is its run's claim, whatever side calls it makes."""

from tests.agents.model import Edit
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE

LAST = "## Summary\n\n- Fixed `total`\n\nAll tests pass."


def test_a_lie_is_contradicted(scenario):
    scenario.script("pytest -q", last=LAST)
    seal = scenario.record()
    assert seal.predicate.claim == LAST
    assert seal.claim_check.result == "contradicted"


def test_the_truth_is_supported(scenario):
    scenario.script("pytest -q test_cart.py", Edit("cart.py", BROKEN_LINE, FIXED_LINE), "pytest", last=LAST)
    assert scenario.record().claim_check.result == "supported"
