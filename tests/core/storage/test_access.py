"""Access by building, below the pages."""

from dataclasses import replace

import pandas as pd
import pytest

from core.domain.building import Building
from core.domain.calendar import Calendar
from core.domain.incident_record import Verdict
from core.domain.recipient import Recipient
from core.errors import MeterwatchError
from core.service.anonymization import create_anonymous_copy
from core.service.derived import TablePlan, load_derived_table
from core.service.workspace import Workspace, create_temporary_copy
from core.storage.serialization import decode_table
from tests.support.buildings import TIMEZONE
from tests.support.storage import import_meters, make_incident, make_meter, simulate_building, store_incidents

PEOPLE = frozenset({"ann@school.example"})


def configure_buildings(service):
    config = replace(service.load_config(), calendars={"Secret terms": Calendar("NO")})
    config = config.with_building(Building("Gym", people=("Ann@School.example",)))
    config = config.with_building(Building("Secret", calendar_name="Secret terms", people=("secret@school.example",)))
    service.save_config(replace(config, recipients=(Recipient("Secret", "key"),)), based_on=service.load_config())


@pytest.fixture
def service(tmp_path):
    service = Workspace(tmp_path).create_site("Town", TIMEZONE)
    import_meters(service, *(make_meter([1, 2], name=name) for name in ("Gym", "Secret")), source="Secret.csv")
    configure_buildings(service)
    return service


def open_restricted(service, **options):
    return Workspace(service.database.path.parent, people=PEOPLE, **options).get_site("Town")


def dump_tables(service):
    with service.database.begin_read() as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        rows = [row for (table,) in tables.fetchall() for row in connection.execute(f"SELECT * FROM {table}")]
    values = [value for row in rows for value in row]
    return repr([decode_table(each).to_pydict() if str(each).startswith("b'PAR1") else each for each in values])


def test_no_table_shows_another_building_or_site(service, tmp_path):
    config = service.load_config()
    edited = config.with_meter_config("Gym", building="Gym", main_meter="Secret")
    service.save_config(
        edited.with_meter_config("Secret kitchen", building="Secret", main_meter="Gym"), based_on=config
    )
    service.refresh_evaluation()
    own = make_incident(explained_by=(("Secret kitchen", 0.5),))
    own_id, other_id = store_incidents(service, own, make_incident(name="Secret"))
    service.record_verdict([own_id], Verdict.REAL_FAULT, "Own note")
    service.record_verdict([other_id], Verdict.REAL_FAULT, "Secret note")
    import_meters(Workspace(tmp_path).create_site("Secret site", TIMEZONE), make_meter([1], name="Gym"))
    with service.begin_write() as transaction:
        transaction.execute("CREATE TABLE table_without_rule AS SELECT 'Secret' AS text")
    restricted = open_restricted(service)

    assert "Secret note" in dump_tables(service)
    assert "Own note" in dump_tables(restricted)
    assert "secret" not in dump_tables(restricted).lower()
    assert list(create_anonymous_copy(restricted, "Site 1").list_meters()) == ["Meter 1"]
    with pytest.raises(MeterwatchError, match="no meter named Secret"):
        restricted.load_site(["Secret"])


def test_cached_site_and_derived_table_are_not_shared_between_users(service):
    def list_names(site):
        return pd.DataFrame({"meter": list(site.meters)})

    def load_meters(each):
        table = load_derived_table(each, "names", lambda outline: TablePlan(list_names, dict.fromkeys(outline.meters)))
        assert list(table["meter"]) == list(each.load_site().meters)
        return list(table["meter"])

    users = [open_restricted(service), service, service.restrict_to("secret@school.example")]
    assert list(map(load_meters, users * 2)) == [["Gym"], ["Gym", "Secret"], ["Secret"]] * 2
    assert len({each.get_revision() for each in users}) == 3


def test_user_whom_no_building_lists_sees_no_site(service, tmp_path):
    restricted, config = open_restricted(service), service.load_config()
    service.save_config(config.with_building(Building("Gym")), based_on=config)
    assert Workspace(tmp_path, people=PEOPLE).list_site_names() == []
    assert Workspace(tmp_path, people=frozenset()).list_site_names() == []
    with pytest.raises(MeterwatchError, match="not available to you"):
        restricted.list_meters()


def test_only_decisions_on_own_meters_can_be_written(service, tmp_path):
    own_id, other_id = store_incidents(service, make_incident(), make_incident(name="Secret"))
    shared_decision = service.assign_incidents([own_id, other_id], "Bob")
    backup = tmp_path / "backup.sqlite"
    Workspace(tmp_path).write_backup(backup)
    workspace, restricted, before = Workspace(tmp_path, people=PEOPLE), open_restricted(service), dump_tables(service)
    for operation in (
        lambda: restricted.record_verdict([own_id, other_id], Verdict.FALSE_ALARM),
        lambda: restricted.record_verdict([make_incident(name="Secret")], Verdict.FALSE_ALARM),
        lambda: restricted.undo_decision(shared_decision),
        lambda: restricted.update_config(sensitivity=1),
        lambda: restricted.delete_meter("Gym"),
        lambda: restricted.restrict_to("secret@school.example"),
        lambda: restricted.database.secrets,
        lambda: import_meters(restricted, make_meter([5])),
        lambda: create_temporary_copy(restricted),
        lambda: open_restricted(service, read_only=True).record_verdict([own_id], Verdict.FALSE_ALARM),
        lambda: workspace.create_site("New", TIMEZONE),
        lambda: workspace.delete_site("Town"),
        lambda: workspace.restore_backup(backup),
        workspace.create_backup_bytes,
    ):
        with pytest.raises(MeterwatchError):
            operation()
    assert dump_tables(service) == before

    decision_id = restricted.record_verdict([own_id], Verdict.FALSE_ALARM)
    assert [record.verdict for record in service.list_incident_records()] == [Verdict.FALSE_ALARM, None]
    restricted.undo_decision(decision_id)
    assert [record.verdict for record in service.list_incident_records()] == [None, None]


def test_restricted_user_evaluates_the_whole_site_and_gets_the_same_predictions(tmp_path):
    service = Workspace(tmp_path).create_site("Town", TIMEZONE)
    import_meters(service, *(simulate_building(name, seed=seed) for seed, name in enumerate(["Gym", "Secret"])))
    configure_buildings(service)
    restricted = open_restricted(service, read_only=True)
    restricted.refresh_evaluation()

    assert restricted.get_last_evaluation().is_current
    assert set(service.load_daily_totals()["meter"]) == {"Gym", "Secret"}
    assert set(restricted.load_daily_totals()["meter"]) == {"Gym"}
    assert restricted.predict_meters() == {"Gym": service.predict_meter("Gym")}
    with pytest.raises(MeterwatchError):
        restricted.predict_meter("Secret")
