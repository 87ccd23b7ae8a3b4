"""The daily run's status and settings, in a real browser."""

from datetime import time

import pytest
from playwright.sync_api import expect

from core.service.scheduler import load_run_settings
from core.service.workspace import Workspace
from core.storage.run_status import read_run_status, record_run
from tests.support.browser import click, get_main_text, open_page, run_server
from tests.support.storage import MARKUP, TIMEZONE, create_sample_site


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Not the shared one, since a run processes every site."""
    directory = tmp_path_factory.mktemp("scheduled")
    create_sample_site(directory, "Town")
    return Workspace(directory)


@pytest.fixture(scope="module")
def scheduled_server(workspace):
    with run_server(workspace.directory) as url:
        yield url


@pytest.fixture
def page(browser, scheduled_server):
    with browser.new_page(base_url=scheduled_server) as tab:
        tab.set_default_timeout(60_000)
        yield tab


def test_run_now_runs_and_the_schedule_is_off_until_it_is_saved(page, workspace):
    open_page(page, "/settings?section=Daily run")
    assert "Next run: not scheduled here" in get_main_text(page)
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_text("with Run now")).to_be_visible(timeout=120_000)
    assert workspace.get_site("Town").get_last_evaluation().is_current
    assert load_run_settings(workspace).schedule is None

    page.get_by_text("Run every day").click()
    click(page, "Save schedule")
    schedule = load_run_settings(workspace).schedule
    assert (schedule.local_time, schedule.timezone) == (time(6, 30), TIMEZONE)
    assert "not scheduled" not in get_main_text(page)


def test_progress_survives_a_reload_and_a_failure_appears_without_one(page, workspace):
    with pytest.raises(MemoryError), record_run(workspace.directory, "command") as recorder:
        recorder.report_progress(MARKUP, 0.4)
        open_page(page, "/overview")
        page.reload()
        expect(page.get_by_test_id("stProgress")).to_contain_text(MARKUP, timeout=60_000)
        expect(page.get_by_role("button", name="Run now")).to_be_disabled()
        raise MemoryError
    expect(page.get_by_text("The last daily run failed.")).to_be_visible(timeout=60_000)
    click(page, "See why", "link")
    assert read_run_status(workspace.directory).last_run.failure in get_main_text(page)
