"""`import`, `export`, `run`, `backup` and `restore`, as a user or a scheduler calls them."""

from types import SimpleNamespace

import pytest
from filelock import FileLock

from core.cli import main
from core.domain.config import Location
from core.service.recipients import add_recipient
from core.service.workspace import Workspace
from tests.support.feed import write_newest_file
from tests.support.open_meteo import mock_open_meteo
from tests.support.receivers import SECRET, serve_webhook
from tests.support.storage import (
    TIMEZONE,
    add_load,
    format_csv,
    load_values,
    make_meter,
    simulate_building,
    truncate_meter,
)


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    def invoke(*arguments):
        monkeypatch.setattr(
            "sys.argv", ["meterwatch", *map(str, arguments), "--workspace", str(tmp_path / "workspace")]
        )
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capfd.readouterr()
        code = exit_info.value.code
        return SimpleNamespace(failed=bool(code), out=out, err=err + (code if isinstance(code, str) else ""))

    return invoke


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def service(workspace):
    return workspace.create_site("School", TIMEZONE)


def test_import_creates_the_site_and_export_prints_it(run_command, workspace, tmp_path):
    file = write_newest_file(tmp_path / "a.csv", format_csv(make_meter([1.5, 2], name="=Gym")))
    assert "--timezone" in run_command("import", file, "--site", "School").err
    assert run_command(
        "import", write_newest_file(tmp_path / "b.csv", "hello"), "--site", "School", "--timezone", TIMEZONE
    ).failed
    assert workspace.list_site_names() == []
    assert "2 new" in run_command("import", file, "--site", "School", "--timezone", TIMEZONE, "--holidays", "NO").err
    assert "Nothing new" in run_command("import", file, "--site", "School").err
    assert (
        "not UTC; omit it. See --timezone." in run_command("import", file, "--site", "School", "--timezone", "UTC").err
    )
    assert workspace.get_site("School").load_config().calendar.country == "NO"
    assert run_command("export", "--site", "School").out.splitlines() == [
        "meter,timestamp,value,unit",
        "'=Gym,2024-01-01T00:00:00+01:00,1.5,kWh",
        "'=Gym,2024-01-01T01:00:00+01:00,2,kWh",
    ]
    assert "its sites are School" in run_command("export", "--site", "Skool").err


def test_saved_read_options_apply_only_to_their_layout(run_command, service, tmp_path):
    rows = "Time,{}\n2024-01-01 {}:00,{}\n2024-01-01 {}:00,4000"
    run_command(
        "import",
        write_newest_file(tmp_path / "a.csv", rows.format("Gym", "00", 1000, "01")),
        "--site",
        "School",
        "--unit",
        "Wh",
    )
    write_newest_file(service.inbox_directory / "b.csv", rows.format("Gym", "02", 3000, "03"))
    write_newest_file(service.inbox_directory / "c.csv", rows.format("Boiler", "02", 3000, "03"))
    result = run_command("run")
    assert (load_values(service), list(service.list_meters())) == ([1, 4, 3, 4], ["Gym"])
    assert (result.failed, "c.csv" in result.err) == (True, True)


def test_inferred_options_apply_to_later_short_files(run_command, service):
    write_newest_file(service.inbox_directory / "a.csv", "Date,Gym (kWh)\n30/01/2024,1\n31/01/2024,2")
    write_newest_file(service.inbox_directory / "b.csv", "Date,Gym (kWh)\n01/02/2024,3")
    assert not run_command("run").failed
    assert load_values(service) == [1, 2, 3]


def test_dated_files_that_name_no_meter_stay_one_meter(run_command, service):
    for name, day in (("gym 2024-01-01.csv", 1), ("pool 2024-01-01.csv", 1), ("gym 2024-01-02 (1).csv", 2)):
        write_newest_file(service.inbox_directory / name, f"Time,kWh\n2024-01-0{day} 00:00,1\n2024-01-0{day} 01:00,2")
    run_command("run")
    assert [each.readings.sum() for each in service.load_site().meters.values()] == [6, 3]


def test_a_file_is_imported_once_unless_it_changes(run_command, service):
    write_newest_file(service.inbox_directory / "latest.csv", format_csv(make_meter([1, 2])))
    write_newest_file(service.inbox_directory / "half.csv.part", "meter,ti")
    assert not run_command("run").failed
    write_newest_file(service.inbox_directory / "latest.csv", format_csv(make_meter([1, 20])))
    assert "1 corrected" in run_command("run").err
    service.undo_import(service.list_imports()[0].id)
    write_newest_file(service.inbox_directory / "copy.csv", format_csv(make_meter([1, 20])))
    run_command("run")
    assert load_values(service) == [1, 2]


def test_a_bad_file_meter_or_recipient_does_not_stop_the_rest(run_command, service):
    gym = truncate_meter(add_load(simulate_building(), 25, "2024-04-05 19:00", "2024-04-08 05:00"), "2024-04-09")
    service.import_readings({"Pool": make_meter([1], "2024-04-08", "Pool", unit="m3", commodity="water")}, "first")
    write_newest_file(service.inbox_directory / "bad.csv", "\x00\x01")
    write_newest_file(service.inbox_directory / "good.csv", format_csv(make_meter([1, 2], name="Pool"), gym))
    with serve_webhook() as hook, serve_webhook() as broken:
        broken.status = 500
        add_recipient(service, broken.url)
        add_recipient(service, hook.url)
        result = run_command("run")
        assert (result.failed, result.err.count("Problem:"), SECRET in result.err) == (True, 3, False)
        assert "Gym: left on" in hook.received[0]["message"]
        (service.inbox_directory / "bad.csv").unlink()
        service.delete_meter("Pool")
        broken.status = 200
        assert not run_command("run").failed
        assert (len(hook.received), len(broken.received)) == (1, 1)


def test_weather_is_fetched_only_if_enabled(run_command, service):
    write_newest_file(service.inbox_directory / "a.csv", format_csv(make_meter([1, 2], "2026-01-01")))
    with mock_open_meteo() as server:
        service.update_config(location=Location("Drammen", 59.74, 10.2))
        run_command("run")
        assert server.requests == []
        service.update_config(fetch_weather=True)
        assert "Open-Meteo" in run_command("run").err
    assert service.load_site().weather["temperature_c"].iloc[0] == 10


def test_concurrent_run_is_rejected(run_command, workspace, service):
    with FileLock(workspace.directory / "run.lock"):
        assert "Another run" in run_command("run").err
    assert not run_command("run").failed


def test_restore_requires_the_replace_flag(run_command, workspace, service, tmp_path):
    run_command("backup", tmp_path / "backup.sqlite")
    workspace.rename_site("School", "Academy")
    assert "--replace" in run_command("restore", tmp_path / "backup.sqlite").err
    assert workspace.list_site_names() == ["Academy"]
    run_command("restore", tmp_path / "backup.sqlite", "--replace")
    assert workspace.list_site_names() == ["School"]


def test_damaged_workspace_is_restored_from_the_daily_backup(run_command, workspace, service):
    run_command("run", "--keep-backups", 0)
    assert not workspace.database.backup_directory.exists()
    run_command("run")
    [backup_path] = workspace.database.backup_directory.iterdir()
    workspace.database.path.write_bytes(b"x" * 5000)
    assert str(backup_path.parent) in run_command("run").err
    assert "--replace" in run_command("restore", backup_path).err
    assert "damaged.sqlite" in run_command("restore", backup_path, "--replace").err
    assert workspace.list_site_names() == ["School"]
