import hashlib
import itertools

import pytest

from core.daily_run import run_daily
from core.domain.recipient import Recipient, strip_mail_password
from core.errors import MeterwatchError
from core.service.recipients import (
    add_recipient,
    add_variable_recipient,
    find_url,
    list_missing_secrets,
    remove_recipient,
    set_secret,
)
from core.service.workspace import Workspace
from tests.support.buildings import parse_local_time
from tests.support.database import find_files_containing, kill_at_statement, requires_fork
from tests.support.receivers import SECRET, serve_smtp, serve_webhook
from tests.support.storage import import_meters, make_meter

MAIL_URL = f"mailtos://me:{SECRET}@example.org?to=staff@example.org"


def run_on_day(workspace, day):
    """Return the errors of a run in January 2024. From the 5th, a feed that stopped on the 1st is news each week."""
    return run_daily(workspace, now=parse_local_time(f"2024-01-{day} 06:00"))


@requires_fork
def test_secret_is_only_in_a_private_file_even_after_a_killed_backup(workspace, service):
    recipient = add_recipient(service, MAIL_URL)
    for index in itertools.count():
        if kill_at_statement(index, lambda: workspace.write_backup(workspace.directory / "backup.sqlite")) == 0:
            break
    [path] = find_files_containing(workspace.directory, SECRET)
    assert (index > 1, path.name) == (True, recipient.secret_id)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert not find_files_containing(workspace.directory, hashlib.sha256(MAIL_URL.encode()).hexdigest()[:16])


@pytest.mark.parametrize("serve", [serve_smtp, serve_webhook])
def test_run_names_who_needs_a_secret_after_a_restore_and_nothing_is_resent(workspace, service, tmp_path, serve):
    import_meters(service, make_meter([1, 2]))
    with serve() as receiver:
        add_recipient(service, receiver.url, "Staff")
        assert (run_on_day(workspace, 6), len(receiver.received)) == ([], 1)
        other_workspace = Workspace(tmp_path / "other")
        other_workspace.restore_backup(workspace.directory / "backups" / "daily-2024-01-06.sqlite")
        restored = other_workspace.get_site(service.name)
        [message] = list_missing_secrets(restored)
        assert message.startswith("Staff gets no digest until")
        assert run_on_day(other_workspace, 7) == [f"{service.name}: {message}"]
        set_secret(restored, *restored.load_config().recipients, SECRET if serve is serve_smtp else receiver.url)
        assert (run_on_day(other_workspace, 8), len(receiver.received)) == ([], 1)
        assert (run_on_day(other_workspace, 14), len(receiver.received)) == ([], 2)


def test_restore_keeps_current_secrets_and_does_not_reactivate_a_removed_recipient(workspace, service, tmp_path):
    add_recipient(service, MAIL_URL)
    removed = add_recipient(service, "json://127.0.0.1/removed")
    workspace.write_backup(tmp_path / "backup.sqlite")
    remove_recipient(service, removed)
    add_recipient(service, new_url := MAIL_URL.replace(SECRET, "changed"))
    add_recipient(service, added_url := "json://127.0.0.1/added")
    workspace.restore_backup(tmp_path / "backup.sqlite")
    assert [find_url(service, each) for each in service.load_config().recipients] == [new_url, None, added_url]


def test_changed_password_keeps_the_key_and_affects_one_site(workspace, service):
    other_service = workspace.create_site("Other", "UTC")
    old, other = add_recipient(service, MAIL_URL), add_recipient(other_service, MAIL_URL)
    new = add_recipient(service, MAIL_URL.replace(SECRET, "changed"))
    assert (service.load_config().recipients, new.key, find_url(other_service, other)) == ((new,), old.key, MAIL_URL)
    workspace.delete_site("Other")
    assert not find_files_containing(workspace.directory, SECRET)


def test_url_is_read_from_an_environment_variable(workspace, service, monkeypatch):
    import_meters(service, make_meter([1, 2]))
    add_variable_recipient(service, "STAFF_URL")
    assert ["variable STAFF_URL is set" in error for error in run_on_day(workspace, 6)] == [True]
    with serve_webhook() as webhook:
        monkeypatch.setenv("STAFF_URL", webhook.url)
        assert (run_on_day(workspace, 7), len(webhook.received)) == ([], 1)
        with pytest.raises(MeterwatchError, match="name of an environment variable") as error:
            add_variable_recipient(service, webhook.url)
    assert (SECRET in str(error.value), find_files_containing(workspace.directory, SECRET)) == (False, [])


def test_viewer_cannot_store_a_secret(workspace, service):
    with pytest.raises(MeterwatchError, match="read-only"):
        add_recipient(Workspace(workspace.directory, read_only=True).get_site(service.name), MAIL_URL)
    assert not find_files_containing(workspace.directory, SECRET)


@pytest.mark.parametrize(
    "url",
    [
        f"mailtos://me:a@{SECRET}@example.org",
        f"mailtos://me:a/{SECRET}@example.org",
        f"mailtos://me:a@example.org?to=you@example.org&pass={SECRET}",
        f"mailtos://example.org?user=me&pass={SECRET}",
        f"jsons://me:a@example.org/{SECRET}",
    ],
)
def test_no_part_of_an_unrecognized_url_is_kept(url):
    assert strip_mail_password(url) == ""


def test_password_is_percent_encoded():
    recipient = Recipient("Staff", "key", mail_url=strip_mail_password(MAIL_URL))
    assert recipient.build_url("a@b/c") == MAIL_URL.replace(SECRET, "a%40b%2Fc")


def test_secret_id_cannot_be_a_path():
    with pytest.raises(MeterwatchError, match="secret_id"):
        Recipient("Staff", "key", "../meterwatch.sqlite")
