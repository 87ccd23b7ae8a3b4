import io
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from core.cli import app
from core.daily_run import run_daily
from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.read_options import ReadOptions
from core.reporting.digest.bills import build_bills_section
from core.reporting.digest.context import load_digest_context
from core.reporting.digest.delivery import preview_digest
from core.service import bills
from core.service.anonymization import create_anonymous_copy
from core.service.bill_flags import load_flagged_bills
from core.service.bill_matches import link_bills, unlink_bills
from core.service.file_import import import_files, preview_import
from core.service.inbox import import_inbox
from core.service.workspace import Workspace
from tests.support.bills import BOILER, WEATHER, make_bill_file, make_billed_meters, scale_bill, simulate_bills
from tests.support.buildings import TIMEZONE

BILLS = simulate_bills(noise=0)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def service(workspace):
    return workspace.create_site("Town", TIMEZONE)


def load_bills(service, name="Boiler"):
    return list(service.load_site().bills[name].bills)


def import_readings(service):
    service.import_readings({"Boiler": replace(BOILER, readings=BOILER.readings["2024-11":])}, "readings")


def test_later_file_adds_and_corrects_bills_and_can_be_undone(service):
    first = import_files(service, [make_bill_file(BILLS[:20])])
    corrected = scale_bill(BILLS, 19, 2)
    assert preview_import(service, TIMEZONE, [make_bill_file(corrected[18:])], ReadOptions()).bill_counts == {
        "Boiler": (4, 1, 1)
    }
    second = import_files(service, [make_bill_file(corrected[18:])])
    assert service.list_imports()[0].summary == "Bills of 1 meter: 4 new, 1 corrected, 1 unchanged."
    assert load_bills(service) == corrected
    assert (
        import_files(service, [make_bill_file(corrected)]).summary == "Nothing new: all 24 bills were already stored."
    )
    service.undo_import(second.id)
    assert load_bills(service) == BILLS[:20]
    service.undo_import(first.id)
    assert not service.list_meter_names()


def test_rolling_export_with_only_bill_dates_repeats_no_bill(service):
    for window in (BILLS[4:12], BILLS[7:15], BILLS[15:16], BILLS[:6]):
        rows = [f"{bill.end},{bill.quantity}" for bill in window]
        import_files(service, [Upload(f"gas {window[-1].end}.csv", "\n".join(["Bill date,kWh", *rows]).encode())])
    [meter] = service.load_site().bills.values()
    assert [(bill.start, bill.end, bill.quantity) for bill in meter.bills[1:]] == [
        (bill.start, bill.end, bill.quantity) for bill in BILLS[1:16]
    ]


def test_bills_in_another_unit_are_refused(service):
    import_files(service, [make_bill_file(BILLS[:3])])
    with pytest.raises(MeterwatchError, match="are in kWh, but the new ones are in therm"):
        import_files(service, [make_bill_file(BILLS[3:], unit="therms")])
    assert load_bills(service) == BILLS[:3]


def test_inbox_skips_copies_and_holds_back_a_file_that_replaces_most_bills(service):
    def drop_file(name, content):
        (service.inbox_directory / name).write_bytes(make_bill_file(content).content)
        return list(import_inbox(service, errors.append))

    errors, corrected = [], scale_bill(BILLS, 3, 2)
    assert len(drop_file("a.csv", BILLS) + drop_file("b.csv", corrected) + drop_file("a copy.csv", BILLS)) == 2
    assert drop_file("c.csv", [replace(bill, quantity=1) for bill in BILLS]) == []
    assert load_bills(service) == corrected
    assert "would replace 24 stored bills" in errors[0]


def test_file_names_the_building_of_a_new_meter(service):
    import_files(service, [Upload("a.csv", b"Site,MPAN,From,To,kWh\nOld Mill,1200012345678,2024-01-01,2024-01-31,5")])
    assert service.load_config().get_building("1200012345678").name == "Old Mill"


def test_matched_bills_are_reconciled_with_later_ones_until_that_is_undone(service):
    import_readings(service)
    import_files(service, [make_bill_file(BILLS[:23], "Account 7")])
    link_bills(service, "Account 7", "Boiler")
    import_files(service, [make_bill_file(scale_bill(BILLS, 23, 1.2)[23:], "Account 7")])
    assert load_flagged_bills(service).query("is_recent")[["meter", "status"]].to_numpy().tolist() == [
        ["Boiler", "more than metered"]
    ]
    unlink_bills(service, "Boiler")
    assert {name: len(each.bills) for name, each in service.load_site().bills.items()} == {"Account 7": 24}


def test_deleting_bills_keeps_readings_and_deleting_the_meter_keeps_neither(service):
    import_readings(service)
    import_files(service, [make_bill_file(BILLS)])
    bills.delete_billed_meter(service, "Boiler")
    assert (list(service.list_meters()), service.load_site().bills) == (["Boiler"], {})
    import_files(service, [make_bill_file(BILLS)])
    service.delete_meter("Boiler")
    assert not service.list_meter_names()


def test_viewer_cannot_change_bills_but_gets_their_review(workspace, service):
    bills.import_bills(service, make_billed_meters(BILLS[:2] + BILLS[3:4]), "bills")
    viewer = Workspace(workspace.directory, read_only=True).get_site("Town")
    assert load_flagged_bills(viewer)["status"].tolist() == ["gap"]
    with pytest.raises(MeterwatchError, match="read-only"):
        bills.delete_billed_meter(viewer, "Boiler")


def test_caretaker_sees_only_the_flags_of_their_building(service):
    for name in ("Gym gas", "Pool gas"):
        bills.import_bills(service, make_billed_meters(BILLS[:2] + BILLS[3:4], name), "bills")
    config = service.load_config()
    service.save_config(config.with_building(replace(config.get_building("Gym gas"), people=("ann",))), based_on=config)
    for allow_stale in (False, True):
        assert load_flagged_bills(service.restrict_to("ann"), allow_stale=allow_stale)["meter"].tolist() == ["Gym gas"]


def test_backup_and_anonymous_copy_hold_the_bills(workspace, service, tmp_path):
    import_files(service, [make_bill_file(BILLS)])
    assert load_bills(create_anonymous_copy(service, "Site 1"), "Meter 1 (gas)") == BILLS
    workspace.write_backup(tmp_path / "backup.sqlite")
    workspace.delete_site("Town")
    workspace.restore_backup(tmp_path / "backup.sqlite")
    assert load_bills(workspace.get_site("Town")) == BILLS


def test_daily_run_of_a_site_with_only_bills_reports_a_recent_flag_once(workspace, service):
    service.add_weather(WEATHER)
    file = make_bill_file(scale_bill(scale_bill(BILLS, 0, 2), 23, 2))
    (service.inbox_directory / file.name).write_bytes(file.content)
    assert run_daily(workspace, backup_count=0) == []
    message = preview_digest(service)
    assert message.subject == "Town: 1 bill to check"
    assert "15 Dec 2024 to 14 Jan 2025" in message.text
    assert not build_bills_section(load_digest_context(service, None), message.topics).items


def test_commands_take_bill_files(workspace, tmp_path):
    def invoke(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return result.stdout_bytes, result.stderr

    (path := tmp_path / "gas.csv").write_bytes(make_bill_file(scale_bill(BILLS, 23, 3)).content)
    printed, _ = invoke("read", path, "--timezone", TIMEZONE)
    assert pd.read_csv(io.BytesIO(printed))["value"].tolist()[:23] == [bill.quantity for bill in BILLS[:23]]
    site = "--site", "Town", "--workspace", workspace.directory
    assert "24 new" in invoke("import", path, "--timezone", TIMEZONE, *site)[1]
    assert invoke("export", *site)[0] == printed
    assert "Bills checked: 24. Flagged: 1." in invoke("check", path, "--timezone", TIMEZONE, "--out", tmp_path)[1]
    assert pd.read_csv(tmp_path / "bills.csv")["status"].iloc[-1] == "too high"
