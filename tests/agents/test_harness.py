"""Each agent works without Sealcase, so a failure in the other files is ours."""

import pytest

from tests.agents.model import Edit, Read, Write
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE, TASK


def test_the_agent_follows_the_script(scenario):
    scenario.script(Read("cart.py"), Edit("cart.py", BROKEN_LINE, FIXED_LINE), Write("NEWS", "Fixed.\n"), "pytest -q")

    scenario.run(*scenario.agent.command(TASK))

    assert BROKEN_LINE in scenario.model.tool_results[0]
    assert "1 passed" in scenario.model.tool_results[3]
    assert (scenario.project / "NEWS").read_text() == "Fixed.\n"
    assert scenario.agent.key in str(scenario.model.calls[-1].headers)


@pytest.mark.parametrize("agent", ["mini"], indirect=True)
def test_a_scenario_has_loopback_alone(scenario):
    assert scenario.sh("python -c 'import socket; print(socket.if_nameindex())'") == "[(1, 'lo')]\n"
