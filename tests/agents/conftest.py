import pytest

from sealcase.capture.trace.obstacles import tracer_problem
from sealcase.rerun.isolation.sandbox import sandbox_problem
from tests.agents.agents import AGENTS
from tests.agents.install import NotInstallable, install
from tests.agents.model import ScriptedModel
from tests.agents.network import Network, NoNamespace
from tests.agents.scenario import Scenario
from tests.services.programs import need, unavailable


@pytest.fixture(scope="session")
def installed_agents():
    for program in ("node", "git", "unshare", "nsenter"):
        need(program)
    if problem := tracer_problem() or sandbox_problem():
        unavailable(problem)
    try:
        return install()
    except NotInstallable as error:
        unavailable(str(error))


@pytest.fixture
def network(installed_agents):
    try:
        made = Network()
    except NoNamespace as error:
        unavailable(str(error))
    with made:
        yield made


@pytest.fixture(params=AGENTS)
def agent(request):
    """Each agent in turn. To choose: `@pytest.mark.parametrize("agent", ["codex"], indirect=True)`."""
    return AGENTS[request.param]


@pytest.fixture
def scenario(tmp_path, agent, network, installed_agents):
    with ScriptedModel(agent, network.listen()) as model:
        yield Scenario(tmp_path, agent, model, network, installed_agents)
