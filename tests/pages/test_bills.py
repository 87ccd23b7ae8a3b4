"""A site with only bills, in a real browser."""

from core.service.workspace import Workspace
from tests.support.bills import make_bill_file, scale_bill, simulate_bills
from tests.support.browser import click, get_main_text, get_trace_values, navigate_to, open_page, wait_until_idle
from tests.support.buildings import TIMEZONE


def test_uploaded_bills_lead_from_the_overview_to_their_chart(page, server_workspace):
    workspace, file = Workspace(server_workspace), make_bill_file(scale_bill(simulate_bills(), 23, 3))
    workspace.create_site("Only bills", TIMEZONE)
    open_page(page, "/data?site=Only bills")
    page.locator("input[type=file]").set_input_files(
        {"name": file.name, "mimeType": "text/csv", "buffer": file.content}
    )
    page.get_by_text("Bills: 24 new").wait_for()
    click(page, "Keep in this site")
    navigate_to(page, "Meter")
    assert "has only bills" in get_main_text(page)
    navigate_to(page, "Calendar")
    assert "Which days the building is open" in get_main_text(page)
    navigate_to(page, "Overview")
    assert "Boiler: a bill is too high" in get_main_text(page)
    click(page, "Open", "link")
    page.get_by_text("There is no weather for 24 bills.").wait_for()
    wait_until_idle(page)
    assert len(get_trace_values(page, "Bills of Boiler", "Too high")) == 1
    click(page, "Dismiss")
    assert "Every flag is dismissed." in get_main_text(page)
    navigate_to(page, "Overview")
    assert "No recent bill is flagged." in get_main_text(page)
    workspace.delete_site("Only bills")
