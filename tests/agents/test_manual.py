"""The pages that start an agent, followed as they are printed with the real Gemini CLI."""

import shlex

import pytest

from tests.agents.model import Edit
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE, TASK
from tests.manual.reader import PASSWORD, URL, Reader

FIX = Edit("cart.py", BROKEN_LINE, FIXED_LINE)

pytestmark = [pytest.mark.parametrize("agent", ["gemini"], indirect=True), pytest.mark.needs("curl")]


@pytest.fixture
def reader(scenario):
    with Reader(scenario, scenario.network) as reader:
        # There is no terminal to type the task into.
        reader.typed["-- gemini"] = f"-- {shlex.join(scenario.agent.command(TASK))}"
        yield reader


def test_connect_an_agent(reader, scenario):
    scenario.script("ls", "pytest -q", FIX, "pytest -q")
    reader.open("docs/connect.md")
    reader.follow()


def test_the_readme_leads_to_a_verified_run_a_refusal_and_a_sign_in(reader, scenario):
    scenario.script(FIX, "python -m pytest")
    reader.start_provider(URL)
    reader.open("README.md")

    reader.follow(until="git switch")
    (run,) = reader.api("seals?conclusion=verified&agent=gemini")["results"]
    assert run["command"] == "python -m pytest"
    assert "pricing" in reader.submit("ana", f"{URL}/login/", username="ana", password=PASSWORD)

    reader.follow(until="report.py")
    reader.submit("ana", f"{URL}/teams/pricing/settings/groups/", group="pricing-leads", role="lead")
    at_provider, _ = reader.browse("bo", f"{URL}/login/sso/")
    reached, board = reader.browse("bo", f"{at_provider}?person=bo")
    assert reached == f"{URL}/"
    assert 'data-team="pricing"' in board

    assert "reproduced" in reader.follow()
