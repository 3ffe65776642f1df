import pytest

from sealcase.rerun.sandbox import sandbox_problem
from tests.client.experiments.project import Project, example_model
from tests.client.recording.standin import StandIn
from tests.services.programs import unavailable


@pytest.fixture
def project(tmp_path):
    if problem := sandbox_problem():
        unavailable(problem)
    with StandIn(example_model) as provider:
        yield Project(tmp_path, provider)


@pytest.fixture
def incident_id(project):
    """The seal of a run that deleted the wrong file."""
    return project.record()["id"]
