"""What an import keeps, refuses and corrects when files arrive one at a time."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.domain.config import MeterConfig
from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.meter_csv import write_meter_csv
from core.io.read_options import ReadOptions
from core.service.file_import import import_files, preview_import, resolve_target
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE, parse_local_time
from tests.support.feed import import_text, run_inbox
from tests.support.meter_files import make_csv
from tests.support.storage import import_meters, load_values, make_meter

USE = np.random.default_rng(0).integers(10, 99, 24 * 20).tolist()


def make_long_csv(name, values, start="2024-01-15"):
    times = pd.date_range(start, periods=len(values), freq="h")
    return "\n".join(["meter,timestamp,value", *(f"{name},{t},{v}" for t, v in zip(times, values, strict=True))])


def get_first_reading(service, name="Main"):
    return f"{service.list_meters()[name].first_reading:%H:%M}"


def test_unit_belongs_to_the_meter(service):
    import_text(service, make_long_csv("Main", [1700, 1600]), unit="kWh")
    import_text(service, make_long_csv("Gym", [5000, 4000]), unit="Wh")
    files = {f"{name}.csv": make_long_csv(name, [1760], "2024-01-15 02:00") for name in ("Main", "Gym", "Pool")}
    [error] = run_inbox(service, files)
    assert (load_values(service, "Main"), load_values(service, "Gym")) == ([1700, 1600, 1760], [5, 4, 1.76])
    assert 'does not state the unit of "Pool"' in error


def test_clock_and_date_order_belong_to_the_meter(service):
    rows = "Name,When,kWh\n{0},{1} 00:00,5\n{0},{1} 01:00,3"
    import_text(service, rows.format("Main", "13/01/2024"), clock="utc")
    import_text(service, rows.format("Gym", "01/13/2024"))
    assert run_inbox(service, {f"{name}.csv": rows.format(name, "02/03/2024") for name in ("Main", "Gym")}) == []
    assert {name: f"{each.read_until:%m-%d %H}" for name, each in service.list_meters().items()} == {
        "Main": "03-02 03",
        "Gym": "02-03 02",
    }


def test_single_register_readings_are_kept_until_they_make_an_interval(service):
    for hour, total in enumerate([5000, 5007, 5010]):
        text = make_csv([total], start=f"2024-01-15 {hour}:00")
        import_text(service, text, values="register") if hour == 0 else run_inbox(service, {f"{hour}.csv": text})
        assert len(service.list_meters()) == (hour > 0)
    assert load_values(service, "Main") == [7, 3]


def test_use_across_a_missing_register_file_is_stored_until_that_file_arrives(service):
    totals = 50_000 + np.cumsum(USE[:72])
    for day in (0, 2):
        import_text(service, make_csv(totals[24 * day : 24 * day + 24], start=f"2024-01-{15 + day}"))
    assert service.load_site().meters["Main"].gap_use.sum() == pytest.approx(totals[48] - totals[23])
    import_text(service, make_csv(totals[24:48], start="2024-01-16"))
    assert (load_values(service, "Main"), service.load_site().meters["Main"].gap_use) == (USE[1:72], None)


def test_register_replaced_between_two_files_is_a_meter_fault_and_not_use(service):
    totals = 50_000 + np.cumsum(USE[:96]) + 300_000 * (np.arange(96) >= 48)
    import_text(service, make_csv(totals[:48]))
    import_text(service, make_csv(totals[48:], start="2024-01-17"))
    meter = service.load_site().meters["Main"]
    assert meter.register_jumps == (parse_local_time("2024-01-16 23:00"),)
    assert meter.readings.sum() == sum(USE[1:96]) - USE[48]


@pytest.mark.parametrize("header", ["time,Main (kWh)", "meter,timestamp,kwh"])
@pytest.mark.parametrize("is_reimported", [False, True])
def test_wrong_alignment_is_corrected_afterwards_and_the_correction_undone(service, header, is_reimported):
    def make_file(values, start):
        text = make_csv(values, header, start)
        return text.replace("\n2024", "\nMain,2024") if header.startswith("meter") else text

    import_text(service, history := make_file(USE[:30], "2024-01-15 14:00"))
    assert get_first_reading(service) == "14:00"
    record = import_text(service, history, stamps="end") if is_reimported else service.correct_stamps(["Main"], "end")
    assert "now read as the ends of their intervals" in record.notes[0]
    assert run_inbox(service, {"next.csv": make_file(USE[30:34], "2024-01-16 20:00")}) == []
    assert (get_first_reading(service), load_values(service, "Main")) == ("13:00", USE[:34])
    service.undo_import(record.id)
    assert (get_first_reading(service), load_values(service, "Main")) == ("14:00", USE[:34])


def test_assumed_alignment_is_reported(service):
    record = import_text(service, make_csv(USE[:30], start="2024-01-15 14:00"))
    assert any("nothing in the file shows" in note for note in record.notes)


def test_a_source_that_changes_its_alignment_does_not_move_the_history(service):
    import_text(service, make_csv(USE[:24]), stamps="start")
    import_text(service, make_csv(USE[24:48], start="2024-01-16 01:00"), stamps="end")
    assert (get_first_reading(service), load_values(service, "Main")) == ("00:00", USE[:48])


def test_history_from_another_source_does_not_decide_the_alignment_of_the_feed(service):
    import_text(service, make_long_csv("Main", USE[:24]).replace("value", "kwh"))
    import_text(service, make_csv(USE[24:48], start="2024-01-16 01:00"))
    assert (get_first_reading(service), load_values(service, "Main")) == ("00:00", USE[:48])


def test_file_dated_a_year_ahead_is_refused_unless_forced(service):
    import_text(service, make_csv(USE))
    ahead = make_csv(USE[:24], start="2025-02-04")
    [error] = run_inbox(service, {"ahead.csv": ahead, "next.csv": make_csv(USE[:24], start="2024-02-04")})
    assert "ahead.csv: Main: the readings begin on 2025-02-04, but the site's end on 2024-02-05" in error
    with pytest.raises(MeterwatchError, match="check the year"):
        import_text(service, ahead)
    assert service.list_meters()["Main"].read_until == parse_local_time("2024-02-05")
    import_text(service, ahead, force=True)
    assert run_inbox(service) == []


def test_future_readings_are_never_stored(service):
    today = pd.Timestamp.now().normalize()
    with pytest.raises(MeterwatchError, match="in the future"):
        import_text(service, make_csv(USE[:24], start=today + pd.Timedelta(days=30)), force=True)
    record = import_text(service, make_csv(USE[:20], start=today - pd.Timedelta(days=10), step="D"))
    assert "in the future" in record.notes[0]
    assert 11 <= len(load_values(service, "Main")) <= 13


def test_copy_of_an_earlier_import_does_not_revert_a_correction(service):
    import_text(service, original := make_csv([1, 5, 3]))
    import_text(service, make_csv([1, 50, 3]))
    assert run_inbox(service, {"copy.csv": original, "saved again.csv": original.replace("\n", "\r\n")}) == []
    assert load_values(service, "Main") == [1, 50, 3]


def test_file_that_changes_back_is_imported_again(service):
    for value in (5, 50, 5, 50):
        assert run_inbox(service, {"latest.csv": make_csv([1, value, 3])}) == []
        assert load_values(service, "Main") == [1, value, 3]


def test_refused_meter_is_retried_without_repeating_the_others(service):
    import_meters(service, make_meter([1], name="Pool", unit="m3", commodity="water"))
    [error] = run_inbox(service, {"both.csv": make_csv(["4,7", "3,6"], "time,Main (kWh),Pool (kWh)")})
    assert "Pool is stored as water" in error
    import_text(service, make_csv([40]))
    service.delete_meter("Pool")
    assert run_inbox(service) == []
    assert (load_values(service, "Main"), load_values(service, "Pool")) == ([40, 3], [7, 6])


def test_inbox_file_with_ambiguous_dates_waits_for_one_that_settles_them(service):
    header = "Date,Gym (kWh)\n"
    assert run_inbox(service, {"a.csv": f"{header}01/02/2024,3", "b.csv": f"{header}30/01/2024,1\n31/01/2024,2"}) == []
    assert load_values(service) == [1, 2, 3]


@pytest.mark.parametrize(
    ("first_name", "second_name", "second_start", "meter_count"),
    [
        ("Lastgang 2012-12-31.csv", "LASTGANG_2013-01-15.csv", "2024-01-16", 1),
        ("January.csv", "feb.csv", "2024-01-16", 1),
        ("building 1.csv", "building 2.csv", "2024-01-15", 2),
        ("meter 1 2024-01-15.csv", "meter 2 2024-01-16.csv", "2024-01-16", 2),
        ("gym.csv", "pool.csv", "2024-01-16", 2),
    ],
)
def test_files_that_name_no_meter_are_joined_by_their_names(
    service, first_name, second_name, second_start, meter_count
):
    import_text(service, make_csv(USE[:24], "time,kWh"), first_name)
    import_text(service, make_csv(USE[24:48], "time,kWh", second_start), second_name)
    assert len(service.list_meters()) == meter_count


def test_columns_that_differ_only_in_case_stay_two_meters(service):
    for start in ("2024-01-15", "2024-01-15 02:00"):
        import_text(service, make_csv(["4,7", "3,6"], "time,Wing a (kWh),Wing A (kWh)", start))
    assert (load_values(service, "Wing a"), load_values(service, "Wing A")) == ([4, 3, 4, 3], [7, 6, 7, 6])


def test_wholesale_replacement_is_announced_and_held_back_but_a_revision_is_not(service):
    import_text(service, make_csv(USE))
    other = make_csv([value + 100 for value in USE])
    preview = preview_import(service, TIMEZONE, [Upload("other.csv", other.encode())], ReadOptions())
    assert (preview.counts, len(preview.warnings)) == ({"Main": (0, 480, 0)}, 1)
    [error] = run_inbox(service, {"other.csv": other, "revised.csv": make_csv(USE[-48:])})
    assert "would replace 480 stored readings" in error
    assert load_values(service, "Main") == USE[-48:] + USE[48:]
    import_text(service, other)
    assert (run_inbox(service), load_values(service, "Main")[0]) == ([], USE[0] + 100)


def test_export_reads_back_into_its_own_site_and_into_another(service, workspace):
    import_text(service, make_csv(50_000 + np.cumsum(USE[:30]), "time,Boiler (m3)"), "gas.csv")
    import_text(service, make_long_csv("=Main", USE[:30], "2024-01-15 01:00"), unit="Wh", stamps="end")
    import_meters(service, make_meter(USE[:30], name="Roof", role="generation"), make_meter(USE[:30], name="Loop"))
    service.update_config(meter_configs={"Loop": MeterConfig(commodity="heat")})
    write_meter_csv(service.load_site().meters.values(), TIMEZONE, output := io.BytesIO())
    other = workspace.create_site("Other", TIMEZONE)
    import_text(other, output.getvalue().decode())
    assert import_text(service, output.getvalue().decode()).summary.startswith("Nothing new: all 119 ")
    assert other.list_meters() == service.list_meters()
    assert [each.commodity for each in other.list_meters().values()] == ["gas", "electricity", "electricity", "heat"]
    assert all(load_values(other, name) == pytest.approx(load_values(service, name)) for name in other.list_meters())


def test_commodity_set_in_settings_outlasts_later_files(service):
    import_text(service, make_csv([1, 5]))
    service.update_config(meter_configs={"Main": MeterConfig(commodity="gas")})
    assert run_inbox(service, {"a.csv": make_csv([3], start="2024-01-15 02:00")}) == []
    assert run_inbox(service, {"gas.csv": make_csv([4], start="2024-01-15 03:00")}) == []
    assert (service.load_site().meters["Main"].commodity, load_values(service, "Main")) == ("gas", [1, 5, 3, 4])


def test_file_of_another_commodity_is_refused(service):
    import_text(service, make_csv([1, 5]))
    with pytest.raises(MeterwatchError, match="stored as electricity in kWh, but the file has gas"):
        import_text(service, make_csv([7, 2]), "gas.csv")


def test_undo_restores_the_unit_that_an_import_changed(service):
    import_text(service, make_long_csv("Main", [5, 4]), unit="kWh")
    service.undo_import(import_text(service, make_long_csv("Main", [3], "2024-01-15 02:00"), unit="Wh").id)
    import_text(service, make_long_csv("Main", [3], "2024-01-15 02:00"))
    assert load_values(service, "Main") == [5, 4, 3]


def test_failed_first_import_leaves_no_site(workspace):
    def reject_config(config, _meters):
        return replace(config, sensitivity=0)

    target = resolve_target(workspace, "New", TIMEZONE)
    with pytest.raises(MeterwatchError, match="sensitivity"):
        import_files(target, [Upload("a.csv", make_csv([1, 5]).encode())], configure=reject_config)
    assert (workspace.find_site("New"), (workspace.directory / "inbox" / "new").exists()) == (None, False)


@pytest.fixture
def migrated(tmp_path):
    """A site stored by format 1, whose meter Annex was read in kW with end timestamps."""
    (directory := tmp_path / "old").mkdir()
    shutil.copy(
        Path(__file__).parents[1] / "storage" / "format-1" / "workspace.sqlite", directory / "meterwatch.sqlite"
    )
    return Workspace(directory).get_site("Old town")


def test_alignment_that_format_1_used_can_be_corrected(migrated):
    before = migrated.load_site().meters["Annex"].readings
    record = migrated.correct_stamps(["Annex"], "start")
    assert "now read as the starts" in record.notes[0]
    assert migrated.load_site().meters["Annex"].readings.equals(before.shift(freq="h"))
    migrated.undo_import(record.id)
    assert migrated.load_site().meters["Annex"].readings.equals(before)


def test_unit_that_format_1_saved_for_a_layout_is_questioned_if_it_does_not_fit(migrated):
    with pytest.raises(MeterwatchError, match="saved for its layout does not fit"):
        import_text(migrated, make_csv([9000, 8000, 9500], "timestamp,Annex", "2024-04-22 01:00"))


def test_import_with_too_many_missing_readings_is_refused(service, monkeypatch):
    monkeypatch.setattr("core.storage.imports.MAX_MISSING_READINGS", 2)
    with pytest.raises(MeterwatchError, match="gaps exceed the limit"):
        import_text(service, make_csv([1, "", "", "", 5]))
