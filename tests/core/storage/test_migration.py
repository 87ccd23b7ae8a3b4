"""Migration from format 1.

Commit 323c146 wrote the files in format-1/ from simulated readings: a workspace, its backup, and in expected.json what
that commit read back from them. They represent users' data, so never regenerate them with later code.
"""

import itertools
import json
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from core.domain.config import Location
from core.domain.incident_kind import Kind
from core.domain.incident_record import Verdict
from core.errors import MeterwatchError
from core.reporting.digest.delivery import preview_digest
from core.service.file_import import import_files
from core.service.recipients import add_recipient, find_url
from core.service.workspace import Workspace
from core.storage.format_1 import upgrade_incident
from core.storage.schema import FORMAT_VERSION
from core.storage.serialization import decode_incident, encode_incident
from tests.support.buildings import TIMEZONE, parse_local_time
from tests.support.database import (
    find_files_containing,
    hook_connections,
    kill_at_statement,
    requires_fork,
    start_process,
    wait_for_exit_code,
)
from tests.support.storage import load_values, make_incident, make_meter

FIXTURES = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text("utf-8"))
COPY_NAME = "before-migration-from-format-1.sqlite"
URL = "mailtos://user:hunter2@example.org"


def execute_sql(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        return [connection.execute("PRAGMA user_version").fetchone(), *connection.iterdump()]


def free_pages_with_url(connection):
    connection.execute("PRAGMA secure_delete = OFF")
    connection.execute("CREATE TABLE removed AS SELECT ?", (URL * 50_000,))
    connection.execute("DROP TABLE removed")


@pytest.fixture
def old_path(tmp_path):
    return shutil.copyfile(FIXTURES / "workspace.sqlite", tmp_path / "meterwatch.sqlite")


@pytest.fixture(params=["opened", "restored"])
def migrated(request, old_path, tmp_path):
    if request.param == "opened":
        return Workspace(tmp_path).get_site("Old town")
    workspace = Workspace(tmp_path / "new")
    workspace.restore_backup(FIXTURES / "backup.sqlite")
    return workspace.get_site("Old town")


def remove_costs(values):
    return json.loads(re.sub(r", about (\$[\d,]+|[\d,]+ kr)", "", json.dumps(values)))


def test_incidents_keep_their_ids_text_and_history(migrated):
    records = migrated.list_incident_records()
    actual = {
        str(record.id): {
            "sentence": record.incident.sentence,
            "first_check": record.incident.checks[0],
            "is_withdrawn": record.is_withdrawn,
            "history": [
                [each.summary, each.note, each.author, each.undone_by, each.incident_snapshot.sentence]
                for each in record.history
            ],
        }
        for record in records
    }
    assert remove_costs(actual) == remove_costs(EXPECTED["incidents"])
    # Format 1 gave these as "about 2,600 kr" and, from before the currency changed, "about $80".
    assert [actual[each]["sentence"].partition("about ")[2] for each in ("2", "18")] == ["2,597 kr.", "80 kr."]
    assert {record.verdict for record in records} == {*Verdict, None}


def test_first_verdict_after_the_upgrade_changes_no_other_incident(migrated):
    def list_sizes():
        """The water meter is omitted, since an expected event covers its incident."""
        records = [each for each in migrated.list_incident_records() if each.incident.meter != "Water"]
        return [(each.id, each.incident.kind, round(each.incident.cost)) for each in records if not each.is_dismissed]

    sizes = list_sizes()
    migrated.record_verdict([sizes[-1][0]], Verdict.REAL_FAULT)
    migrated.run_evaluation()
    assert list_sizes() == sizes


def test_readings_day_types_and_the_last_evaluation_are_kept(migrated):
    site, totals, last_run = migrated.load_site(), migrated.load_daily_totals(), migrated.get_last_evaluation()
    assert {name: each.readings.sum() for name, each in site.meters.items()} == pytest.approx(
        EXPECTED["reading_totals"]
    )
    assert (len(site.weather), site.weather["temperature_c"].max()) == (16 * 168, 9)
    for name, expected_initials in EXPECTED["day_types"].items():
        days = site.get_calendar(name or None).get_days(date(2024, 3, 11), date(2024, 4, 21))
        assert "".join(days["day_type"].str[0]) == expected_initials, name
    assert dict(totals[list(EXPECTED["daily_totals"])].sum()) == pytest.approx(EXPECTED["daily_totals"])
    assert (last_run.is_current, list(last_run.skipped_meters), last_run.has_failures) == (True, ["Annex"], False)


def test_config_is_kept(migrated):
    config = migrated.load_config()
    assert (config.calendar.country, config.calendar.ranges[0].reason) == ("NO", "Winter")
    assert config.prices.get_tariff("electricity", "kWh").times_of_use[0].price_per_unit == 2
    assert (config.main_meters, config.get_display_name("Gym")) == ({"Gym": "School"}, "Sports hall")
    assert (config.settings.forest.trees, config.get_settings("Pool").forest.trees) == (8, 4)
    assert (config.min_alert_cost, config.stale_after_days, config.muted_kinds) == (25, 5, {Kind.EARLY_START})
    assert (config.location, config.reduction_target.percent) == (Location("Drammen", 59.74, 10.2), 10)


def test_floor_areas_move_to_buildings_and_none_is_lost(old_path, tmp_path):
    areas = {"School": 5000, "Gym": 900, "School gas": 4000, "Pool": 700}
    paths = ", ".join(f"""'$.meters."{name}".floor_area_m2', {area}""" for name, area in areas.items())
    execute_sql(old_path, f"UPDATE sites SET profile = json_set(profile, {paths})")
    service = Workspace(tmp_path).get_site("Old town")
    config, meters = service.load_config(), service.list_meters() | {"School gas": make_meter([1], commodity="gas")}
    assert set(config.group_by_building(meters)["School"]) == {"School", "Gym", "School gas"}
    assert {name: each.floor_area_m2 for name, each in config.buildings.items()} == {"School": 5000, "Pool": 700}
    assert config.get_floor_areas(meters) == areas


def test_imports_can_be_undone_and_saved_read_options_apply(migrated, tmp_path):
    imports = migrated.list_imports()
    assert [(each.id, each.source) for each in imports if each.is_undone] == [(2, "wrong.csv")]
    assert load_values(migrated)[32 * 24] == 12.5
    migrated.undo_import(imports[0].id)
    assert load_values(migrated)[32 * 24] == 9.7
    path = tmp_path / "annex 3.csv"
    path.write_text("timestamp,Annex\n" + "".join(f"2024-04-22 {hour:02}:00,{hour}\n" for hour in range(1, 24)))
    import_files(migrated, [path])
    readings = migrated.load_site().meters["Annex"].readings
    assert readings[parse_local_time("2024-04-22") :].tolist() == list(range(1, 24))  # in kW, and stamped at the end


def test_incident_that_is_detected_again_keeps_its_id(migrated):
    """The detector differs from that of format 1, so it may also withdraw incidents and raise others."""

    def is_same_fault(first, second):
        is_overlapping = first.start < second.end and second.start < first.end
        return first.meter == second.meter and is_overlapping and first.excess * second.excess > 0

    def load_current_incidents():
        return {record.id: record.incident for record in migrated.list_incident_records() if not record.is_withdrawn}

    old = load_current_incidents()
    result, new_ids = migrated.run_evaluation()
    current = load_current_incidents()
    withdrawn = [old[record_id] for record_id in old.keys() - current.keys()]
    assert (len(result.predictions) >= 4, len(withdrawn) < len(old) / 2) == (True, True)
    assert all(old[record_id].meter == current[record_id].meter for record_id in old.keys() & current.keys())
    assert not any(is_same_fault(current[record_id], incident) for record_id in new_ids for incident in withdrawn)


def test_delivered_topics_are_not_sent_again(old_path, tmp_path):
    service, now = Workspace(tmp_path).get_site("Old town"), parse_local_time("2024-04-22 07:00")
    [recipient] = service.load_config().recipients
    assert sorted(service.get_delivered_topics(recipient)) == EXPECTED["topics"]
    assert (service.get_last_delivery_time(recipient), preview_digest(service, now)) == (now, None)
    execute_sql(old_path, "DELETE FROM deliveries")
    assert sorted(preview_digest(service, now).topics) == EXPECTED["topics"]


def test_recipient_who_is_entered_again_after_restoring_a_format_1_backup_keeps_the_topics(workspace):
    workspace.restore_backup(FIXTURES / "backup.sqlite")
    service = workspace.get_site("Old town")
    assert sorted(service.get_delivered_topics(add_recipient(service, URL))) == EXPECTED["topics"]


@pytest.mark.parametrize("is_restored", [False, True])
def test_passwords_move_to_the_secret_store_even_from_free_pages_and_the_log(old_path, tmp_path, is_restored):
    directory = tmp_path / "new" if is_restored else tmp_path
    with closing(sqlite3.connect(old_path, isolation_level=None)) as connection:  # while open, it keeps the log
        free_pages_with_url(connection)
        workspace = Workspace(directory)
        if is_restored:
            workspace.restore_backup(old_path)
        assert [path.parent.name for path in find_files_containing(directory, "hunter2")] == ["secrets"]
    service = workspace.get_site("Old town")
    assert [find_url(service, recipient) for recipient in service.load_config().recipients] == [URL]


def test_migrated_schema_equals_a_new_one(old_path, tmp_path, workspace):
    Workspace(tmp_path)
    for pragma in ("table_info", "foreign_key_list", "index_info"):
        query = f"SELECT m.name, p.* FROM sqlite_master m, pragma_{pragma}(m.name) p ORDER BY 1, 2"
        assert execute_sql(old_path, query) == execute_sql(workspace.database.path, query)


@requires_fork
def test_concurrent_processes_migrate_once_and_keep_a_private_copy(old_path, tmp_path):
    recipient = json.dumps({"name": "Staff", "url": URL}, separators=(",", ":"))
    version, *statements = dump_database(old_path)
    expected = [version, *(statement.replace(recipient, "") for statement in statements)]
    processes = [start_process(lambda: Workspace(tmp_path).get_site("Old town").load_site()) for _ in range(4)]
    assert [*map(wait_for_exit_code, processes)] == [0] * 4
    assert dump_database(tmp_path / COPY_NAME) == expected
    assert (tmp_path / COPY_NAME).stat().st_mode & 0o777 == 0o600


@requires_fork
def test_killed_migration_leaves_format_1_or_a_complete_upgrade(old_path, tmp_path):
    original = dump_database(old_path)
    for index in itertools.count(step=13):
        exit_code = kill_at_statement(index, lambda: Workspace(tmp_path))
        if dump_database(old_path) != original:
            break
        assert exit_code == -signal.SIGKILL
    assert index > 100
    assert Workspace(tmp_path).list_site_names() == ["Old town", "Empty"]
    assert len(list((tmp_path / "secrets").iterdir())) == 1


def test_interrupted_vacuum_is_repeated_by_the_next_process(old_path, tmp_path, monkeypatch):
    hook_connections(monkeypatch.setattr, lambda connection: connection.execute("PRAGMA secure_delete = OFF"))
    with closing(sqlite3.connect(old_path, isolation_level=None)) as connection:
        free_pages_with_url(connection)
    with monkeypatch.context() as patch:
        patch.setattr("core.storage.migration._erase_deleted_content", lambda _: None)
        Workspace(tmp_path)
    assert old_path in find_files_containing(tmp_path, "hunter2")
    Workspace(tmp_path)
    assert old_path not in find_files_containing(tmp_path, "hunter2")


def test_invalid_row_leaves_format_1(old_path, tmp_path):
    execute_sql(old_path, "UPDATE incidents SET incident = '{}' WHERE id = 20")
    original = dump_database(old_path)
    with pytest.raises(MeterwatchError, match=r"invalid data for format version 1.*nothing was changed"):
        Workspace(tmp_path)
    assert dump_database(old_path) == original


def test_migration_does_not_start_if_the_copy_fails(old_path, tmp_path, monkeypatch):
    original = dump_database(old_path)
    hook_connections(monkeypatch.setattr, lambda connection: connection.execute("PRAGMA max_page_count = 5"))
    with pytest.raises(MeterwatchError, match="disk is full"):
        Workspace(tmp_path)
    assert (dump_database(old_path), (tmp_path / COPY_NAME).exists()) == (original, False)


def test_newer_format_is_refused(workspace):
    execute_sql(workspace.database.path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(MeterwatchError, match=rf"format version {FORMAT_VERSION + 1}.*upgrade"):
        Workspace(workspace.directory)


@pytest.mark.parametrize("start", ["2024-03-01 19:00", "2024-03-05 19:00"])
def test_recovered_facts_render_the_same_sentence_at_every_duration(start):
    """The rate in a sentence is rounded, so dividing by it can cross a duration at which the headline changes."""
    for hours, gap_hours, rate in itertools.product(range(1, 90), (0, 2), (0.104, 0.96, 9.96, 10.4, 10.6, 1234.5)):
        incident = make_incident(start, hours + gap_hours, "Hall: on 3 occasions ", excess=rate * hours)
        incident = replace(incident, duration_hours=hours)
        old = json.loads(encode_incident(incident)) | {"sentence": incident.sentence, "checks": incident.checks}
        old["yearly_cost"] = None
        upgraded = upgrade_incident(old, TIMEZONE, "electricity")
        assert decode_incident(json.dumps(upgraded), TIMEZONE).sentence == incident.sentence
