"""The Opportunities page, in a real browser."""

import pandas as pd
import pytest

from core.service.opportunities import list_opportunities
from core.service.workspace import Workspace
from tests.support.browser import click, download_file, get_main_text, get_trace_values, open_page, select_option
from tests.support.buildings import make_site
from tests.support.habits import HOUR, IS_WORKDAY, simulate_electricity


@pytest.fixture
def service(server_workspace):
    added = 30 * IS_WORKDAY * (((HOUR >= 17) & (HOUR < 21)) | ((HOUR >= 5) & (HOUR < 7)))
    workspace = Workspace(server_workspace)
    yield (service := workspace.add_site(make_site(simulate_electricity(added, "Gym *1*"))))
    workspace.delete_site(service.name)


def test_linked_opportunity_shows_its_evidence_and_can_be_finished(page, service):
    open_page(page, f"/opportunities?site={service.name}&opportunity=early start@Gym *1*")
    assert "Gym *1*: starts early" in get_main_text(page)
    assert get_trace_values(page, "Evidence", "These working days, on average")[5] == pytest.approx(53, abs=2)
    assert pd.read_csv(download_file(page, "Download"))["kind"].tolist() == ["late stop", "early start"]
    page.get_by_label("Owner").fill("Bo")
    select_option(page, "Status", "Done")
    click(page, "Save")
    progress = list_opportunities(service)[1].progress
    assert (progress.status, progress.owner) == ("done", "Bo")
    assert "Done since" in get_main_text(page)
    assert pd.read_csv(download_file(page, "Download"))["kind"].tolist() == ["late stop"]
