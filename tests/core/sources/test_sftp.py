import os
import shutil
import time

import pandas as pd
import pytest
from cryptography.hazmat.primitives import serialization

from core.service.source_fetching import fetch_source
from core.service.sources import build_draft, save_source, set_up_source
from core.sources import limits, sftp
from tests.support.connectors import (
    AUTUMN,
    SPRING,
    add_source,
    assert_stored,
    create_draft,
    fetch_successfully,
    format_csv,
    get_set_up_error,
    make_readings,
)
from tests.support.servers.faults import relay_connections, reserve_closed_port, serve_silence
from tests.support.servers.openssh import run_openssh
from tests.support.servers.process import HOST, PASSWORD, USER

READINGS = make_readings()
pytestmark = pytest.mark.usefixtures("secret_leak_check")


@pytest.fixture
def directory(openssh):
    path = openssh.home / "exports"
    path.mkdir()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def values(openssh, directory):
    address = {"host": HOST, "port": openssh.port, "host_key": openssh.host_keys["ed25519"]}
    return address | {"user": USER, "password": PASSWORD, "directory": directory.name}


def write_file(path, content, age_days=1):
    path.write_bytes(content)
    path.chmod(0o644)
    os.utime(path, (0, time.time() - age_days * 86400))


def count_login_attempts(openssh):
    return openssh.log_path.read_text().count(f" for {USER} from ")


@pytest.mark.parametrize("first_day", [SPRING, AUTUMN])
def test_set_up_pins_host_key_and_fetch_stores_clock_change(service, openssh, directory, values, first_day):
    readings, attempt_count = make_readings(first_day), count_login_attempts(openssh)
    write_file(directory / "gym.csv", format_csv(readings))
    draft, set_up = set_up_source(service, create_draft(service, "sftp", values | {"host_key": ""}))
    assert set_up.pinned == {"host_key": openssh.host_keys["ed25519"]}
    assert "SHA256:" in set_up.notes[0]
    assert count_login_attempts(openssh) == attempt_count
    fetch_successfully(service, save_source(service, draft))
    assert_stored(service, readings)


def test_only_new_or_modified_files_are_downloaded_oldest_first(service, directory, values, monkeypatch):
    corrected = READINGS.copy()
    corrected.iloc[-1] = 7.5
    write_file(directory / "b.csv", format_csv(READINGS), age_days=3)
    write_file(directory / "a.csv", format_csv(corrected[-48:]), age_days=2)
    source = add_source(service, "sftp", values)
    fetch_successfully(service, source)
    assert_stored(service, corrected)

    late = make_readings("2025-10-30", 2, seed=1)
    write_file(directory / "a.csv", format_csv(pd.concat([corrected[-48:], late])), age_days=5)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", (directory / "b.csv").stat().st_size - 1)  # b.csv would now fail
    fetch_successfully(service, source)
    assert_stored(service, pd.concat([corrected, late]))
    assert fetch_successfully(service, source).summary == "Nothing new."


def test_unselected_files_are_ignored(service, directory, values):
    for name in (".hidden.csv", "~$lock.xlsx", "upload.csv.part", "notes.pdf"):
        write_file(directory / name, format_csv(READINGS))
    write_file(directory / "before-backfill.csv", format_csv(READINGS), age_days=10_000)
    write_file(directory / "empty.csv", b"")
    (directory / "directory.csv").mkdir()
    (directory / "dangling.csv").symlink_to("missing")
    assert "returned no readings" in fetch_source(service, add_source(service, "sftp", values)).error


def test_unusual_names_and_links_are_imported(service, directory, values):
    names = [
        "GYM 2025.CSV",
        "Zähler.csv",
        os.fsdecode(b"Z\xe4hler latin-1.csv"),
        "line\nbreak.csv",
        "a\\b.csv",
        "target",
    ]
    for index, name in enumerate(names):
        write_file(directory / name, format_csv(READINGS, f"Meter {index}"))
    (directory / "link.csv").symlink_to("target")
    fetch_successfully(service, add_source(service, "sftp", values | {"directory": "~/exports/"}))
    assert len(service.list_meter_names()) == len(names)


def test_growing_file_is_imported_once_it_is_complete(service, directory, values, monkeypatch):
    content, source = format_csv(READINGS), add_source(service, "sftp", values)
    write_file(directory / "gym.csv", content[:-4], age_days=0)
    with monkeypatch.context() as patch:
        patch.setattr(sftp, "_wait_until", lambda *_: write_file(directory / "gym.csv", content, age_days=0))
        assert not fetch_source(service, source).records
    monkeypatch.setattr(sftp, "SETTLE_SECONDS", 0)
    fetch_successfully(service, source)
    assert_stored(service, READINGS)


@pytest.mark.parametrize(("mode", "padding", "message"), [(0, 0, "not readable"), (0o644, 50_000, "exceeds the limit")])
def test_failed_file_blocks_no_other_and_is_retried(service, directory, values, monkeypatch, mode, padding, message):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    write_file(directory / "pool.csv", format_csv(READINGS, "Pool") + b"\n" * padding, age_days=2)
    (directory / "pool.csv").chmod(mode)
    write_file(directory / "gym.csv", format_csv(READINGS))
    source = add_source(service, "sftp", values)
    assert message in fetch_source(service, source).error
    assert service.list_meter_names() == {"Gym"}
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    (directory / "pool.csv").chmod(0o644)
    fetch_successfully(service, source)
    assert_stored(service, READINGS, "Pool")


@pytest.mark.parametrize("passphrase", ["", "hunter2 passphrase"])
def test_private_key_authenticates(service, openssh, directory, values, passphrase):
    encryption = serialization.NoEncryption()
    if passphrase:
        encryption = serialization.PrivateFormat.OpenSSH.encryption_builder().kdf_rounds(1).build(passphrase.encode())
    key = serialization.load_ssh_private_key(openssh.private_key.encode(), None)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, encryption).decode()
    write_file(directory / "gym.csv", format_csv(READINGS))
    credentials = {"private_key": "\n" + pem.replace("\n", "\r\n"), "password": passphrase}
    fetch_successfully(service, add_source(service, "sftp", values | credentials))
    assert_stored(service, READINGS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"password": "hunter2 wrong"}, "refused the user name or the password"),
        ({"user": "stranger"}, "refused the user name or the password"),
        ({"password": ""}, "Enter a password or a private key"),
        ({"private_key": "hunter2 is not a key"}, "private key cannot be read"),
        ({"directory": "missing"}, "The directory missing does not exist"),
    ],
)
def test_wrong_setting_is_named(service, values, changes, message):
    assert message in fetch_source(service, add_source(service, "sftp", values | changes)).error


def test_changed_host_key_receives_no_credentials_until_set_up_again(service, values):
    with run_openssh() as replaced:
        write_file(replaced.home / "gym.csv", format_csv(READINGS))
        source = add_source(service, "sftp", values | {"port": replaced.port, "directory": "."})
        assert "host key has changed to SHA256:" in fetch_source(service, source).error
        assert count_login_attempts(replaced) == 0

        draft, set_up = set_up_source(service, build_draft(service, "sftp", "Supplier", {"password": PASSWORD}, source))
        assert "differs from the stored key" in set_up.notes[1]
        fetch_successfully(service, save_source(service, draft))


@pytest.mark.parametrize("key_type", ["rsa", "ecdsa"])
def test_stored_key_is_used_when_server_has_several(service, openssh, directory, values, key_type):
    write_file(directory / "gym.csv", format_csv(READINGS))
    fetch_successfully(service, add_source(service, "sftp", values | {"host_key": openssh.host_keys[key_type]}))


def test_silent_server_times_out(service, values, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.1)
    with serve_silence() as port:
        assert "did not respond" in str(get_set_up_error(service, "sftp", values | {"port": port}))
        assert "did not respond" in fetch_source(service, add_source(service, "sftp", values | {"port": port})).error


def test_closed_port_is_reported(service, values):
    with reserve_closed_port() as port:
        assert "Connection refused" in str(get_set_up_error(service, "sftp", values | {"port": port}))


def test_connection_lost_during_download_is_retried(service, openssh, directory, values):
    write_file(directory / "gym.csv", format_csv(READINGS) + b"\n" * 200_000)
    with relay_connections(openssh.port, cut_after_bytes=100_000) as relay:
        fetch_successfully(service, add_source(service, "sftp", values | {"port": relay.port}))
    assert relay.connection_count == 2
    assert_stored(service, READINGS)


def test_stalled_download_times_out_and_next_fetch_recovers(service, openssh, directory, values, monkeypatch):
    write_file(directory / "gym.csv", format_csv(READINGS) + b"\n" * 200_000)
    with relay_connections(openssh.port, cut_after_bytes=100_000, is_stalling=True) as relay:
        source = add_source(service, "sftp", values | {"port": relay.port})
        with monkeypatch.context() as patch:
            patch.setattr(limits, "TIMEOUT_SECONDS", 0.5)
            patch.setattr(limits, "RETRY_DELAYS_SECONDS", ())
            assert "did not respond" in fetch_source(service, source).error
        assert not service.list_meter_names()
        fetch_successfully(service, source)
    assert_stored(service, READINGS)
