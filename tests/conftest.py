import os
import sys

import pytest

from tests.support import browser as browser_support
from tests.support.servers import dovecot as dovecot_support
from tests.support.servers import openssh as openssh_support
from tests.support.servers import postgresql as postgresql_support
from tests.support.tls import create_certificates


def _require_or_skip(is_available, requirement):
    if not is_available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs {requirement}.")


@pytest.fixture(scope="session", autouse=True)
def _isolated_directories(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METERWATCH_WORKSPACE", str(tmp_path_factory.mktemp("workspace")))
        patch.setenv("METERWATCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _restore_main_module():
    """Streamlit's `AppTest` leaves its script as `__main__`, which every process spawned later would run."""
    main_module = sys.modules["__main__"]
    yield
    sys.modules["__main__"] = main_module


@pytest.fixture(scope="session")
def shared_data():
    """Real readings and exports, which may not be copied into the project."""
    directory = browser_support.ROOT / os.environ.get("METERWATCH_SHARED_DATA", "../shared/data")
    _require_or_skip(directory.is_dir(), f"the real data in {directory}")
    return directory.resolve()


@pytest.fixture(scope="session")
def server_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="session")
def server(server_workspace):
    """The URL of a dashboard that this process's tests share."""
    with browser_support.run_server(server_workspace) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    _require_or_skip(browser_support.CHROMIUM_PATH, "Chromium, on PATH or named by the CHROMIUM variable")
    with browser_support.launch_chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def _context(browser, server):
    """Shared, so that Streamlit's scripts are fetched and compiled once."""
    with browser.new_context(base_url=server, viewport={"width": 1280, "height": 1400}) as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(_context):
    """A new tab, and so a new session, on the shared dashboard."""
    _context.clear_cookies()
    with _context.new_page() as tab:
        yield tab


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return create_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def openssh():
    _require_or_skip(openssh_support.is_installed(), openssh_support.REQUIREMENT)
    with openssh_support.run_openssh(("ed25519", "ecdsa", "rsa")) as running:
        yield running


@pytest.fixture(scope="module")
def dovecot(certificates):
    _require_or_skip(dovecot_support.is_installed(), dovecot_support.REQUIREMENT)
    with dovecot_support.run_dovecot(certificates.server_pem) as running:
        yield running


@pytest.fixture(scope="module")
def postgresql(certificates):
    _require_or_skip(postgresql_support.is_installed(), postgresql_support.REQUIREMENT)
    with postgresql_support.run_postgresql(certificates.server_pem) as running:
        yield running
