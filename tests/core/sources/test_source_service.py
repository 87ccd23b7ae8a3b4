"""What holds for every connector: secrets, access, the cursor, and reporting."""

import subprocess
import sys
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import pandas as pd
import pytest

from core import api
from core.daily_run import run_daily
from core.errors import MeterwatchError
from core.reporting.digest.delivery import preview_digest
from core.service import source_fetching, sources
from core.service.recipients import add_recipient
from core.service.source_fetching import fetch_source
from core.service.workspace import Workspace
from core.sources import limits, registry
from core.sources.protocol import Field, SetUp, SourceFile
from tests.support.browser import ROOT
from tests.support.connectors import assert_stored
from tests.support.https_server import respond_with, serve_https
from tests.support.receivers import serve_webhook
from tests.support.sources import PASSWORD, add_https_source, format_readings, make_recent_readings

READINGS = make_recent_readings()
CSV = format_readings(READINGS)


@pytest.fixture
def connector(monkeypatch):
    """A connector of the kind "memory", which offers its `files` and lists its `downloads`."""

    def fetch_files(request):
        for name, text in module.files.items():
            if isinstance(text, Exception):
                raise text
            if name not in request.imported_keys:
                module.downloads.append(name)
                yield SourceFile(name, text.encode(), key=name)

    fields = (
        Field("host", "Host", is_destination=True),
        Field("directory", "Directory", is_required=False),
        Field("password", "Password", is_secret=True),
        Field("host_key", "Host key", "pinned", is_destination=True),
    )
    module = SimpleNamespace(FIELDS=fields, fetch_files=fetch_files, files={}, downloads=[], host_key="first")
    module.set_up = lambda _: SetUp(pinned={"host_key": module.host_key})
    monkeypatch.setitem(registry.CONNECTOR_LABELS, "memory", "Memory")
    monkeypatch.setitem(sys.modules, "core.sources.memory", module)
    return module


@pytest.fixture
def source(service, connector):
    draft = sources.build_draft(service, "memory", "Drop", {"host": "a", "password": PASSWORD})
    return sources.save_source(service, sources.set_up_source(service, draft)[0])


def edit_source(service, source, **values):
    return sources.build_draft(service, source.kind, source.name, values, source)


def list_secret_files(workspace):
    return list(workspace.database.secrets.directory.iterdir())


def test_secret_is_kept_for_the_same_destination_only(service, source, connector):
    assert sources.build_request(service, edit_source(service, source, directory="b")).values["password"] == PASSWORD
    moved = edit_source(service, source, host="b")
    assert moved.source.values["host_key"] == ""
    connector.host_key = "second"
    pinned_again = sources.set_up_source(service, edit_source(service, source))[0]
    for draft in (moved, pinned_again):
        for operation in (sources.set_up_source, sources.fetch_sample, sources.save_source):
            with pytest.raises(MeterwatchError, match="Password must be entered again"):
                operation(service, draft)


def test_password_is_not_sent_to_a_new_secret_url(service, https_server):
    source = add_https_source(service, https_server)
    with pytest.raises(MeterwatchError, match="Password or token must be entered again"):
        sources.fetch_sample(service, edit_source(service, source, url=f"{https_server.url}/other"))
    assert not https_server.received


def test_restored_destination_does_not_get_a_newer_secret(workspace, service, source, tmp_path):
    workspace.write_backup(tmp_path / "backup")
    sources.save_source(service, edit_source(service, source, host="b", host_key="key", password="newer"))
    workspace.restore_backup(tmp_path / "backup")
    assert "must be entered again" in fetch_source(service, source).error


def test_restore_elsewhere_asks_for_the_secret_and_keeps_the_cursor(workspace, service, source, connector, tmp_path):
    connector.files = {"a.csv": CSV}
    fetch_source(service, source)
    workspace.write_backup(tmp_path / "backup")
    (other := Workspace(tmp_path / "other")).restore_backup(tmp_path / "backup")
    [message] = sources.list_missing_source_secrets(restored := other.get_site("Oak"))
    assert message.startswith("Source Drop:")
    sources.save_source(restored, edit_source(restored, source, password=PASSWORD))
    assert not sources.list_missing_source_secrets(restored)
    assert not fetch_source(restored, source).error
    assert connector.downloads == ["a.csv"]


@pytest.mark.parametrize("host", ["https://ann:secret@host", "https://host/?token=secret", "ann:secret@host"])
def test_secret_in_a_plain_field_is_refused_without_being_shown(service, source, host):
    with pytest.raises(MeterwatchError, match="must not contain a password") as raised:
        edit_source(service, source, host=host)
    assert "secret@" not in str(raised.value)


def test_secrets_are_deleted_with_their_source_or_site(workspace, service, source, https_server):
    add_https_source(service, https_server)
    sources.remove_source(service, source)
    assert len(list_secret_files(workspace)) == 1
    workspace.delete_site("Oak")
    assert not list_secret_files(workspace)


def test_only_an_editor_of_the_whole_site_has_access(workspace, service, source):
    service.update_config(buildings={"Hall": api.Building("Hall", people=("ann@example.org",))})
    for limit in ({"read_only": True}, {"people": frozenset({"ann@example.org"})}):
        limited = Workspace(workspace.directory, **limit).get_site("Oak")
        assert sources.list_sources(limited) == []
        for operation in (sources.set_up_source, sources.fetch_sample, sources.save_source):
            with pytest.raises(MeterwatchError, match="ask an editor"):
                operation(limited, sources.SourceDraft(source))
        for operation in (fetch_source, sources.remove_source, sources.reset_cursor, sources.skip_refused_files):
            with pytest.raises(MeterwatchError, match="ask an editor"):
                operation(limited, source)


@pytest.mark.parametrize("error_type", [MeterwatchError, ValueError, OSError])
def test_exception_text_does_not_reveal_the_secret(service, source, connector, error_type):
    connector.files = {"a": error_type(f"login with {PASSWORD} or pass%2Fword%20456%26 failed")}
    assert "456" not in (fetch_source(service, source).error or "456")


def test_sample_stores_nothing(service, source, connector):
    connector.files = {f"{number}.csv": CSV for number in range(9)}
    assert len(sources.fetch_sample(service, sources.SourceDraft(source))) == len(connector.downloads) == 3
    assert sources.list_sources(service) == [source]
    assert not service.list_meter_names()


def test_refused_file_is_retried_until_skipped_and_stops_no_other(service, source, connector):
    connector.files = {"notes.txt": "Dear customer,\nthank you.", "a.csv": CSV}
    assert "notes.txt" in fetch_source(service, source).error
    assert "notes.txt" in fetch_source(service, source).error
    sources.skip_refused_files(service, source)
    assert not fetch_source(service, source).error
    assert connector.downloads == ["notes.txt", "a.csv", "notes.txt"]
    assert_stored(service, READINGS)


def test_file_is_fetched_again_if_its_import_was_interrupted(service, source, connector, monkeypatch):
    def interrupt_import(*_, **__):
        raise KeyboardInterrupt

    connector.files = {"a.csv": CSV}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(source_fetching, "import_files", interrupt_import)
        fetch_source(service, source)
    fetch_source(service, source)
    assert_stored(service, READINGS)


def test_contradicting_readings_are_held_back_until_forced(service, source, connector):
    connector.files = {"a.csv": CSV, "b.csv": format_readings(READINGS * 2)}
    result = fetch_source(service, source)
    assert "Import anyway" in result.error
    assert result.source.state.has_held_back_readings
    assert_stored(service, READINGS)
    assert not fetch_source(service, source, force=True).error
    assert_stored(service, READINGS * 2)


def test_total_size_limit_keeps_what_was_imported(service, source, connector, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FETCH_BYTES", len(CSV) * 0.75)
    connector.files = {"a.csv": format_readings(READINGS[:240]), "b.csv": format_readings(READINGS[240:])}
    assert "reached the limit" in fetch_source(service, source).error
    assert not fetch_source(service, source).error
    assert_stored(service, READINGS)


def test_renamed_source_keeps_the_meter_that_is_named_after_it(service, https_server):
    text = "time,kwh\n" + CSV.replace("Gym,", "").partition("\n")[2]
    https_server.respond = respond_with("\n".join(text.splitlines()[:241]))
    source = add_https_source(service, https_server)
    fetch_source(service, source)
    https_server.respond = respond_with(text)
    fetch_source(service, sources.save_source(service, sources.build_draft(service, "https", "Renamed", {}, source)))
    assert service.list_meter_names() == {"Supplier"}
    assert_stored(service, READINGS, "Supplier")


def test_corrections_of_one_source_do_not_apply_to_another(service, https_server):
    def respond(handler):
        seed = int(handler.query["seed"])
        handler.send_content(format_readings(make_recent_readings(5, seed=seed), "Shed" if seed == 3 else "Gym"))

    https_server.respond = respond
    for seed, corrections in enumerate(({"Gym": {"name": "Pool"}}, {}, {"Shed": {"skip": True}}), 1):
        source = add_https_source(service, https_server, f"Source {seed}", f"seed={seed}")
        options = replace(source.options, corrections=corrections)
        sources.save_source(service, sources.build_draft(service, "https", source.name, {}, source, options=options))
        assert not fetch_source(service, source).error
    assert service.list_meter_names() == {"Pool", "Gym"}
    assert_stored(service, make_recent_readings(5, seed=1), "Pool")


def test_each_outage_is_reported_once_and_stops_no_other_source(workspace, service, https_server, monkeypatch):
    def run_on_day(day, respond):
        https_server.respond = respond
        errors = run_daily(workspace, now=READINGS.index[-1] + pd.Timedelta(days=day, hours=7), backup_count=0)
        return errors, webhook.received.pop() if webhook.received else None

    with serve_webhook() as webhook:
        add_recipient(service, webhook.url)
        add_https_source(service, https_server)
        assert run_on_day(0, respond_with(format_readings(READINGS[:-1]))) == ([], None)
        [error], digest = run_on_day(5, respond_with("", 500))
        assert error.startswith("Oak: Source Supplier: The server answered 500")
        assert digest["title"] == "Oak: 1 source failing"
        assert digest["message"].count("500") == 1
        for day, respond in ((6, respond_with("", 404)), (20, respond_with(""))):
            errors, digest = run_on_day(day, respond)
            assert (len(errors), digest) == (1, None)
        assert "nothing new since" in errors[0]

        assert run_on_day(21, respond_with(CSV))[0] == []
        monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 1.5)
        monkeypatch.setattr(limits, "RETRY_DELAYS_SECONDS", ())
        with serve_https(respond_with(format_readings(READINGS, "Pool"))) as other:
            add_https_source(service, other, "Second")
            assert run_on_day(22, lambda _: https_server.stopped.wait())[1]["title"] == "Oak: 1 source failing"
    assert_stored(service, READINGS, "Pool")


def test_stale_meter_is_still_reported_while_its_source_only_refuses_a_file(service, source, connector):
    connector.files = {"notes.txt": "Dear customer", "a.csv": CSV, "b.csv": format_readings(READINGS[:100], "Pool")}
    fetch_source(service, source)
    assert preview_digest(service).subject == "Oak: 1 source failing; 1 meter gone quiet"


def test_python_interface_starts_from_an_empty_workspace(tmp_path, https_server):
    https_server.respond = respond_with(CSV)
    values = {"url": https_server.url, "ca_certificate": https_server.ca_pem}
    api.add_source("Elm", "https", "Supplier", values, timezone="UTC", workspace=tmp_path)
    [result] = api.fetch_sources("Elm", tmp_path)
    assert (result.summary, result.error) == ("Readings: 480 new, 0 corrected.", "")


def test_no_connector_is_imported_before_its_use():
    code = "import sys, core.api, core.daily_run, pages.components.settings.sources; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {f"core.sources.{kind}" for kind in registry.CONNECTOR_LABELS} & set(modules)


def test_default_backfill_covers_the_last_two_whole_calendar_years(service):
    draft = sources.build_draft(service, "https", "Supplier", {})
    assert draft.source.backfill_from == date(date.today().year - 2, 1, 1)
