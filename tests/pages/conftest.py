import pytest

from core.service.workspace import Workspace
from tests.support.storage import create_sample_site


@pytest.fixture
def service(server_workspace, request):
    """A site on the shared server, whose gym was left on from Friday 12 April 2024."""
    service = create_sample_site(server_workspace, f"Town {request.node.name[5:25]}")
    yield service
    if (workspace := Workspace(server_workspace)).find_site(service.name):
        workspace.delete_site(service.name)
