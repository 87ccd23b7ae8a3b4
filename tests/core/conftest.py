import pytest

from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def service(workspace):
    return workspace.create_site("School", TIMEZONE)
