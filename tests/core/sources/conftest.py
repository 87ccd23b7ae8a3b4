import pytest

from core.service.workspace import Workspace
from core.sources import limits
from tests.support.https_server import serve_https


@pytest.fixture(autouse=True)
def _retry_immediately(monkeypatch):
    monkeypatch.setattr(limits, "RETRY_DELAYS_SECONDS", (0, 0))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def service(workspace):
    return workspace.create_site("Oak", "Europe/London")


@pytest.fixture
def https_server():
    with serve_https() as server:
        yield server


@pytest.fixture
def secret_leak_check(workspace, caplog):
    """Fail if "hunter2", which is in each secret of the test, reaches a log or the database with its error messages."""
    caplog.set_level("DEBUG")
    yield
    assert not [record for record in caplog.get_records("call") if "hunter2" in record.getMessage()]
    assert b"hunter2" not in workspace.create_backup_bytes()
