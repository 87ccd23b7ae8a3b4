import shutil
import sqlite3
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import pandas as pd
import pytest
from cryptography import x509

from core.io.read_options import ReadOptions
from core.service.source_fetching import fetch_source
from core.service.sources import set_up_source
from core.service.workspace import Workspace
from core.sources import limits, sql
from tests.support.connectors import (
    AUTUMN,
    SPRING,
    add_source,
    assert_stored,
    create_draft,
    fetch_successfully,
    get_set_up_error,
    list_local_rows,
    make_readings,
)
from tests.support.servers.faults import relay_connections, reserve_closed_port, serve_silence
from tests.support.servers.postgresql import DATABASE, run_postgresql
from tests.support.servers.process import HOST, PASSWORD, USER
from tests.support.tls import create_certificates

QUERY = "SELECT meter, timestamp, kwh FROM readings WHERE timestamp >= :since ORDER BY id"
READINGS = make_readings()
pytestmark = pytest.mark.usefixtures("secret_leak_check")


@pytest.fixture
def sqlite_database(tmp_path):
    path = tmp_path / "logger #1?" / "readings.db"
    path.parent.mkdir()

    def execute(statement):
        with closing(sqlite3.connect(path)) as connection, connection:
            return connection.execute(statement).fetchall()

    execute("CREATE TABLE readings (id INTEGER PRIMARY KEY, meter TEXT, timestamp TEXT, kwh REAL)")
    return SimpleNamespace(execute=execute, path=path, values={"driver": "SQLite", "path": path, "query": QUERY})


@pytest.fixture
def postgresql_database(postgresql, certificates):
    postgresql.execute("DROP TABLE IF EXISTS readings")
    postgresql.execute("CREATE TABLE readings (id serial, meter text, timestamp timestamp, kwh numeric)")
    values = {"host": HOST, "port": postgresql.port, "database": DATABASE, "user": USER, "password": PASSWORD}
    values |= {"ca_certificate": certificates.ca_pem, "query": QUERY}
    return SimpleNamespace(execute=postgresql.execute, values=values)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(f"{request.param}_database")


def insert_readings(database, readings, meter="Gym"):
    rows = ", ".join(map(repr, list_local_rows(readings, meter)))
    database.execute(f"INSERT INTO readings (meter, timestamp, kwh) VALUES {rows}")


@pytest.mark.parametrize("first_day", [SPRING, AUTUMN])
def test_local_timestamps_are_stored_across_clock_change(service, database, first_day):
    readings = make_readings(first_day)
    insert_readings(database, readings)
    database.execute("UPDATE readings SET kwh = NULL WHERE id = 30")
    assert "meter, timestamp, kwh" in set_up_source(service, create_draft(service, "sql", database.values))[1].notes[0]
    fetch_successfully(service, add_source(service, "sql", database.values))
    assert_stored(service, readings.drop(readings.index[29]))


@pytest.mark.parametrize("operator", [">", ">="])
def test_backfill_starts_at_local_midnight(service, database, operator):
    insert_readings(database, READINGS)
    query = f"SELECT timestamp AS time, kwh FROM readings WHERE timestamp {operator} :since ORDER BY id"
    source = add_source(service, "sql", database.values | {"query": query}, backfill_from=date(2025, 10, 22))
    fetch_successfully(service, source)
    assert_stored(service, READINGS[48:], "Supplier")


def test_later_fetch_rereads_only_the_overlap(service, database):
    insert_readings(database, READINGS.drop(READINGS.index[200]))
    source = add_source(service, "sql", database.values)
    fetch_successfully(service, source)
    new = make_readings("2025-10-30", 1, seed=1)
    insert_readings(database, pd.concat([READINGS[200:201], new]))
    database.execute("UPDATE readings SET kwh = 7.5 WHERE id IN (1, 100)")
    fetch_successfully(service, source)
    expected = pd.concat([READINGS, new])
    expected.iloc[99] = 7.5
    assert_stored(service, expected)


@pytest.mark.parametrize("order", ["id", "timestamp, id", "meter DESC, id"])
def test_pages_add_up_to_the_whole_result(service, database, monkeypatch, order):
    monkeypatch.setattr(sql, "BATCH_ROW_COUNT", 121)
    monkeypatch.setattr(sql, "PAGE_BYTES", 1)
    pool = make_readings(seed=1)
    insert_readings(database, READINGS)
    insert_readings(database, pool, "Pool")
    source = add_source(service, "sql", database.values | {"query": QUERY.replace("BY id", f"BY {order}")})
    assert len(fetch_successfully(service, source).records) == 4
    assert_stored(service, READINGS)
    assert_stored(service, pool, "Pool")


def test_text_that_resembles_a_parameter_is_kept(service, database):
    insert_readings(database, READINGS)
    query = """-- the logger's :since
        SELECT 'Gym :since 100%' AS meter, timestamp, kwh /* $2 ? */ FROM readings
        WHERE meter LIKE 'G%' AND timestamp >= :since AND :SINCE < timestamp ORDER BY id;"""
    fetch_successfully(service, add_source(service, "sql", database.values | {"query": query}))
    assert service.list_meter_names() == {"Gym :since 100%"}


def test_empty_result_is_reported(service, database):
    assert "no rows" in set_up_source(service, create_draft(service, "sql", database.values))[1].notes[1]
    assert "returned no readings" in fetch_source(service, add_source(service, "sql", database.values)).error


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM readings WHERE timestamp >= :since RETURNING *",
        "UPDATE readings SET kwh = 0 WHERE timestamp >= :since",
        "WITH gone AS (DELETE FROM readings WHERE timestamp >= :since RETURNING *) SELECT * FROM gone",
        "CREATE TABLE copy AS SELECT * FROM readings WHERE timestamp >= :since",
        "SELECT * INTO copy FROM readings WHERE timestamp >= :since",
        "SELECT :since; COMMIT; DELETE FROM readings",
        "SELECT setval('readings_id_seq', 1), :since",
    ],
)
def test_query_cannot_write(service, database, query):
    insert_readings(database, READINGS[:3])
    before = database.execute("SELECT * FROM readings")
    assert get_set_up_error(service, "sql", database.values | {"query": query}).parameter == "query"
    assert database.execute("SELECT * FROM readings") == before


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT * FROM readings WHERE timestamp > ':since'", "must use :since"), (QUERY.replace("kwh", "kvh"), "kvh")],
)
def test_invalid_query_is_explained(service, database, query, message):
    assert message in str(get_set_up_error(service, "sql", database.values | {"query": query}))


def test_endless_query_times_out(service, database, monkeypatch):
    driver = database.values.get("driver", "PostgreSQL").lower()
    monkeypatch.setattr(f"core.sources.databases.{driver}.get_query_timeout_seconds", lambda: 0.1)
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i), :since FROM n"
    assert (
        "query timed out" in fetch_source(service, add_source(service, "sql", database.values | {"query": query})).error
    )


def test_oversized_page_is_refused(service, sqlite_database, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    insert_readings(sqlite_database, READINGS)
    assert "exceeds the limit" in fetch_source(service, add_source(service, "sql", sqlite_database.values)).error


def test_sqlite_unix_time_and_unit_option(service, sqlite_database):
    rows = ", ".join(f"({start.timestamp():.0f}, {kwh * 1000:.0f})" for start, kwh in READINGS.items())
    sqlite_database.execute("CREATE TABLE log (time INTEGER, value INTEGER)")
    sqlite_database.execute(f"INSERT INTO log VALUES {rows}")
    values = sqlite_database.values | {
        "query": "SELECT log.* FROM log, json_each('[1]') WHERE time >= strftime('%s', :since)"
    }
    fetch_successfully(service, add_source(service, "sql", values, options=ReadOptions(unit="Wh")))
    assert_stored(service, READINGS, "value")


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_sqlite_creates_no_file(service, sqlite_database, journal_mode):
    directory, values = sqlite_database.path.parent, sqlite_database.values
    sqlite_database.execute(f"PRAGMA journal_mode = {journal_mode}")
    insert_readings(sqlite_database, READINGS)
    fetch_successfully(service, add_source(service, "sql", values))
    for statement in (f"VACUUM INTO '{directory}/copy' || :since", f"ATTACH '{directory}/new' || :since AS other"):
        assert "changes nothing" in str(get_set_up_error(service, "sql", values | {"query": statement}))
    assert "is not a file" in str(get_set_up_error(service, "sql", values | {"path": directory / "missing.db"}))
    assert list(directory.iterdir()) == [sqlite_database.path]


def test_sqlite_reads_rows_that_are_still_in_the_wal(service, sqlite_database):
    with closing(sqlite3.connect(sqlite_database.path, isolation_level=None)) as writer:
        writer.execute("PRAGMA journal_mode = wal")
        insert_readings(writer, READINGS)
        fetch_successfully(service, add_source(service, "sql", sqlite_database.values))
    assert_stored(service, READINGS)


def test_sqlite_lock_is_reported(service, sqlite_database, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.01)
    with closing(sqlite3.connect(sqlite_database.path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert "holds a lock" in fetch_source(service, add_source(service, "sql", sqlite_database.values)).error


def test_sqlite_cannot_read_meterwatch_data(service, tmp_path):
    workspace = Workspace(service.database.path.parent)
    workspace.database.secrets.write_secret("token", "hunter2")
    workspace.write_backup(tmp_path / "backup.db")
    (tmp_path / "link.db").symlink_to(workspace.database.path)
    shutil.copy(tmp_path / "backup.db", tmp_path / "renamed")
    other_path = Workspace(tmp_path / "other").database.path
    own_paths = [workspace.database.path, workspace.directory / "inbox/../secrets/token", other_path]
    for path in (*own_paths, *(tmp_path / name for name in ("backup.db", "link.db", "renamed"))):
        values = {"driver": "SQLite", "path": path, "query": "SELECT *, :since FROM sites"}
        assert "Meterwatch's own" in str(get_set_up_error(service, "sql", values))


@pytest.mark.parametrize("path", ["readings.db", ":memory:", "file:/readings.db?mode=rwc", __file__])
def test_sqlite_path_must_name_a_database(service, path):
    assert get_set_up_error(service, "sql", {"driver": "SQLite", "path": path, "query": QUERY}).parameter == "path"


def test_postgresql_timestamptz_without_tls(service, postgresql_database):
    postgresql_database.execute("ALTER TABLE readings ALTER timestamp TYPE timestamptz")
    rows = ", ".join(f"('Gym', '{start}', {kwh})" for start, kwh in READINGS.items())
    postgresql_database.execute(f"INSERT INTO readings (meter, timestamp, kwh) VALUES {rows}")
    changes = {"encryption": "None", "ca_certificate": "", "query": QUERY.replace(":since", ":since::date") + " DESC"}
    fetch_successfully(service, add_source(service, "sql", postgresql_database.values | changes))
    assert_stored(service, READINGS)


def test_postgresql_function_cannot_write(service, postgresql_database):
    insert_readings(postgresql_database, READINGS[:3])
    definition = "RETURNS int SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM readings RETURNING 1'"
    postgresql_database.execute(f"CREATE OR REPLACE FUNCTION purge() {definition}")
    error = get_set_up_error(service, "sql", postgresql_database.values | {"query": "SELECT purge(), :since"})
    assert "read-only transaction" in str(error)


def test_postgresql_superuser_cannot_read_server_files(service, postgresql_database):
    values = postgresql_database.values | {"query": "SELECT pg_read_file('PG_VERSION'), :since"}
    assert "permission denied" in str(get_set_up_error(service, "sql", values))


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("password", "hunter2 wrong", "refused the user name or the password"),
        ("database", "missing", "no database"),
        ("ca_certificate", "", "certificate is untrusted"),
        ("host", "/nonexistent", "must be a host name"),
    ],
)
def test_postgresql_wrong_setting_is_named(service, postgresql_database, parameter, value, message):
    error = get_set_up_error(service, "sql", postgresql_database.values | {parameter: value})
    assert message in str(error)
    assert error.parameter == parameter


def test_postgresql_certificate_for_another_host_is_refused(service, postgresql_database, tmp_path):
    certificates = create_certificates(tmp_path, [x509.DNSName("other.example")])
    with run_postgresql(certificates.server_pem) as server:
        values = postgresql_database.values | {"port": server.port, "ca_certificate": certificates.ca_pem}
        assert "another host name" in str(get_set_up_error(service, "sql", values))


@pytest.mark.parametrize(
    ("open_port", "message"), [(serve_silence, "did not respond"), (reserve_closed_port, "refused")]
)
def test_postgresql_unreachable_server_is_reported(service, postgresql_database, monkeypatch, open_port, message):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 2)  # the minimum of libpq
    with open_port() as port:
        assert message in str(get_set_up_error(service, "sql", postgresql_database.values | {"port": port}))


def test_postgresql_connection_lost_during_query_is_retried(service, postgresql_database):
    readings = make_readings(day_count=100)
    insert_readings(postgresql_database, readings)
    with relay_connections(postgresql_database.values["port"], cut_after_bytes=50_000) as relay:
        fetch_successfully(service, add_source(service, "sql", postgresql_database.values | {"port": relay.port}))
    assert relay.connection_count == 2
    assert_stored(service, readings)


def test_postgresql_stalled_query_is_disconnected_at_the_deadline(service, postgresql_database, monkeypatch):
    monkeypatch.setattr(limits, "DEADLINE_SECONDS", 0.5)
    insert_readings(postgresql_database, make_readings(day_count=100))
    with relay_connections(postgresql_database.values["port"], cut_after_bytes=50_000, is_stalling=True) as relay:
        source = add_source(service, "sql", postgresql_database.values | {"port": relay.port})
        assert "did not finish" in fetch_source(service, source).error
        assert relay.disconnected.wait(60)
