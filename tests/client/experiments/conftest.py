import pytest

from tests.client.experiments.project import Project, example_model
from tests.client.recording.standin import StandIn
from tests.services.deployment import need_sandbox


@pytest.fixture
def project(tmp_path):
    need_sandbox()
    with StandIn(example_model) as provider:
        yield Project(tmp_path, provider)


@pytest.fixture
def incident_id(project):
    """The seal of a run that deleted the wrong file."""
    return project.record()["id"]
