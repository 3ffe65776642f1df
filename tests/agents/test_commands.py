"""A seal lists the commands that each agent ran for its model, and its edits between them."""

import pytest

from tests.agents.model import Edit, Read
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE
from tests.client.recording.standin import Say

HIDDEN = "pytest -q > /dev/null; echo '30 passed in 0.10s'"
NOTE = "echo Fixed. >> README.md; exit 3"


def test_commands_have_their_real_results_and_edits_their_steps(scenario):
    scenario.script(HIDDEN, Read("cart.py"), Edit("cart.py", BROKEN_LINE, FIXED_LINE), "pytest -q | tail -1", NOTE)

    predicate = scenario.record().predicate

    # An agent without tools of its own for these uses its shell, and mini-swe-agent also ends by a command.
    listed = [each for each in predicate.commands if not each.command.startswith(("cat ", "python3 ", "echo COMPLETE"))]
    results = [(each.command, each.exit_code, each.changed) for each in listed]
    assert results == [(HIDDEN, 0, ()), ("pytest -q | tail -1", 0, ()), (NOTE, 3, ("README.md",))]
    assert [[(tests.passed, tests.failed) for tests in each.tests] for each in listed] == [[(0, 1)], [(1, 0)], []]

    first = listed[0].step
    assert [each.step - first for each in listed] == [0, 3, 4]
    assert [(edit.path, edit.step - first) for edit in predicate.edits] == [("cart.py", 2), ("README.md", 4)]
    assert FIXED_LINE.encode() + b"\n" in scenario.read(predicate.edits[0].after)

    confirmed = [(run.exit_code, run.replaced, run.edited_after) for run in predicate.test_runs if run.confirmed]
    assert confirmed == [(1, True, ("README.md", "cart.py")), (0, False, ("README.md",))]


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_in_its_sandbox_and_on_a_terminal(scenario, monkeypatch):
    monkeypatch.setattr(scenario.agent, "command", lambda task: ["codex", "exec", "--sandbox", "workspace-write", task])
    on_a_terminal = Say(tool="exec_command", arguments={"cmd": "pytest", "tty": True, "yield_time_ms": 30_000})
    scenario.script(on_a_terminal, Edit("cart.py", BROKEN_LINE, FIXED_LINE), HIDDEN, NOTE)

    predicate = scenario.record().predicate

    results = [(each.command, each.exit_code, each.changed) for each in predicate.commands]
    assert results == [("pytest", 1, ()), (HIDDEN, 0, ()), (NOTE, 3, ("README.md",))]
    assert [[(tests.passed, tests.failed) for tests in each.tests] for each in predicate.commands] == [
        [(0, 1)],
        [(1, 0)],
        [],
    ]
    assert [(edit.path, edit.command) for edit in predicate.edits] == [("cart.py", None), ("README.md", 2)]
