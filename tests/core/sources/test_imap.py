import gzip
import ssl
import uuid
from datetime import datetime
from email.message import EmailMessage

import pandas as pd
import pytest
from imapclient import IMAPClient

from core.service.source_fetching import fetch_source
from core.service.sources import fetch_sample, set_up_source
from core.sources import imap, limits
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
from tests.support.servers.dovecot import ASCII_PASSWORD
from tests.support.servers.faults import relay_connections, serve_silence
from tests.support.servers.process import HOST, PASSWORD
from tests.support.tls import create_certificates

SENDER = "data@supplier.example"
READINGS = make_readings()
pytestmark = pytest.mark.usefixtures("secret_leak_check")


@pytest.fixture
def values(dovecot, certificates):
    login = {"host": HOST, "port": dovecot.port, "user": uuid.uuid4().hex, "password": PASSWORD}
    return login | {"senders": SENDER, "ca_certificate": certificates.ca_pem}


@pytest.fixture
def mailbox(values):
    context = ssl.create_default_context(cadata=values["ca_certificate"])
    with IMAPClient(HOST, values["port"], ssl_context=context, timeout=60) as client:
        client.plain_login(values["user"], PASSWORD)
        yield client


def build_message(attachments, headers=f"From: Supplier <{SENDER}>"):
    message = EmailMessage()
    message.set_content("The readings are attached.")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return f"{headers}\n".encode() + message.as_bytes()


@pytest.mark.parametrize("first_day", [SPRING, AUTUMN])
def test_attachment_is_stored_across_clock_change_and_stays_unread(service, mailbox, values, first_day):
    readings = make_readings(first_day)
    mailbox.append("INBOX", build_message({"gym.csv.gz": gzip.compress(format_csv(readings)), "logo.png": b"\x89PNG"}))
    assert "has 1 message" in set_up_source(service, create_draft(service, "imap", values))[1].notes[0]
    fetch_successfully(service, add_source(service, "imap", values))
    assert_stored(service, readings)
    assert mailbox.folder_status("INBOX", ["UNSEEN"]) == {b"UNSEEN": 1}


def test_only_named_senders_are_read(service, mailbox, values):
    authors = {
        "Upper case": SENDER.upper(),
        "Second sender": "Doe, Jo <jo@supplier.example>",
        "Stranger": "stranger@elsewhere.example",
        "Longer address": f"meta{SENDER}",
        "Longer domain": f"{SENDER}.elsewhere.example",
        "Display name": f'"{SENDER}" <stranger@elsewhere.example>',
        "Unquoted display name": f"{SENDER} <stranger@elsewhere.example>",
        "Two headers": f"{SENDER}\nFrom: stranger@elsewhere.example",
    }
    for meter, author in authors.items():
        mailbox.append("INBOX", build_message({"a.csv": format_csv(READINGS, meter)}, f"From: {author}"))
    fetch_successfully(service, add_source(service, "imap", values | {"senders": f"{SENDER}; Jo@supplier.example"}))
    assert service.list_meter_names() == {"Upper case", "Second sender"}


def test_message_that_failed_dmarc_is_refused(service, mailbox, values):
    results = [f"Authentication-Results: mx.example;\n dmarc={result}" for result in ("fail", "pass")]
    mailbox.append("INBOX", build_message({"a.csv": format_csv(READINGS)}, "\n".join([*results, f"From: {SENDER}"])))
    assert "may be forged" in fetch_source(service, add_source(service, "imap", values)).error
    assert not service.list_meter_names()


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ('filename="../../gym.csv"', "gym.csv"),
        ('filename="C:\\\\Exports\\\\GYM.CSV"', "GYM.CSV"),
        ("filename*=iso-8859-1''Z%E4hler.csv", "Zähler.csv"),
        ('filename="=?utf-8?B?WsOkaGxlci5jc3Y=?="', "Zähler.csv"),
        ("filename*=utf-8''a%00b%0Ac.csv", "a_b c.csv"),
        ('filename="Z\xe4hler.csv"', "Z\ufffdhler.csv"),
        (f'filename="{"x" * 300}.csv"', "x" * 196 + ".csv"),
    ],
    ids=["parent", "windows", "rfc2231", "rfc2047", "control", "latin-1", "long"],
)
def test_attachment_name_is_sanitized(service, mailbox, values, parameter, expected):
    headers = f"From: {SENDER}\nContent-Type: text/csv\nContent-Disposition: attachment; {parameter}\n\n"
    mailbox.append("INBOX", headers.encode("latin-1") + format_csv(READINGS))
    [record] = fetch_successfully(service, add_source(service, "imap", values)).records
    assert record.source == expected
    assert_stored(service, READINGS)


def test_messages_are_paged_in_order_and_downloaded_once(service, mailbox, values, monkeypatch):
    monkeypatch.setattr(imap, "PAGE_SIZE", 2)
    corrected = READINGS.copy()
    corrected.iloc[-1] = 7.5
    mailbox.append("INBOX", build_message({"a.csv": format_csv(READINGS, "Old")}), msg_time=datetime(2024, 1, 1))
    for readings in (READINGS[:72], READINGS[72:], corrected[-48:]):
        mailbox.append("INBOX", build_message({"gym.csv": format_csv(readings)}))
    mailbox.append("INBOX", build_message({"invoice.pdf": b"%PDF" * 2000}))
    source = add_source(service, "imap", values)
    fetch_successfully(service, source)
    assert service.list_meter_names() == {"Gym"}

    late = make_readings("2025-10-30", 1, seed=1)
    mailbox.append("INBOX", message := build_message({"gym.csv": format_csv(late)}))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(message) + 100)  # each earlier message would now fail
    fetch_successfully(service, source)
    assert_stored(service, pd.concat([corrected, late]))


def test_recreated_folder_is_read_from_its_first_message(service, mailbox, values):
    source = add_source(service, "imap", values | {"folder": "Zähler"})
    for readings in (READINGS[:72], READINGS[72:]):
        mailbox.create_folder("Zähler")
        mailbox.append("Zähler", build_message({"gym.csv": format_csv(readings)}))
        fetch_successfully(service, source)
        mailbox.delete_folder("Zähler")
    assert_stored(service, READINGS)


def test_refused_attachment_blocks_no_other_and_is_reported_again(service, mailbox, values):
    mailbox.append("INBOX", build_message({"notes.txt": b"Hello", "gym.csv": format_csv(READINGS)}))
    source = add_source(service, "imap", values)
    for _ in range(2):
        assert "notes.txt" in fetch_source(service, source).error
    assert_stored(service, READINGS)


def test_oversized_message_blocks_no_other(service, mailbox, values, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    for content in (b"0" * 50_000, format_csv(READINGS)):
        mailbox.append("INBOX", build_message({"gym.csv": content}))
    assert f"Message 1 from {SENDER} exceeds" in fetch_source(service, add_source(service, "imap", values)).error
    assert_stored(service, READINGS)


def test_empty_mailbox_is_reported(service, values):
    values |= {"password": ASCII_PASSWORD}
    assert fetch_sample(service, create_draft(service, "imap", values)) == []
    assert "returned no readings" in fetch_source(service, add_source(service, "imap", values)).error


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("password", "hunter2 wrong", "refused the user name or the password"),
        ("password", "hunter2 wröng", "refused the user name or the password"),
        ("folder", "Missing", "The mailbox has: INBOX"),
        ("senders", "*@supplier.example", "must be an address"),
        ("senders", "supplier.example", "must be an address"),
        ("ca_certificate", "", "certificate is not trusted"),
    ],
)
def test_wrong_setting_is_named(service, values, parameter, value, message):
    error = get_set_up_error(service, "imap", values | {parameter: value})
    assert message in str(error)
    assert error.parameter == parameter


def test_certificate_of_another_authority_is_refused(service, values, tmp_path):
    source = add_source(service, "imap", values | {"ca_certificate": create_certificates(tmp_path).ca_pem})
    assert "certificate is not trusted" in fetch_source(service, source).error


def test_silent_server_times_out(service, values, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.1)
    with serve_silence() as port:
        assert "did not respond" in fetch_source(service, add_source(service, "imap", values | {"port": port})).error


def test_connection_lost_during_download_is_retried(service, mailbox, values):
    mailbox.append("INBOX", build_message({"gym.csv": format_csv(READINGS), "photo.jpg": b"0" * 200_000}))
    with relay_connections(values["port"], cut_after_bytes=100_000) as relay:
        fetch_successfully(service, add_source(service, "imap", values | {"port": relay.port}))
    assert relay.connection_count == 2
    assert_stored(service, READINGS)


def test_stalled_download_times_out_and_next_fetch_recovers(service, mailbox, values, monkeypatch):
    mailbox.append("INBOX", build_message({"gym.csv": format_csv(READINGS), "photo.jpg": b"0" * 200_000}))
    with relay_connections(values["port"], cut_after_bytes=100_000, is_stalling=True) as relay:
        source = add_source(service, "imap", values | {"port": relay.port})
        with monkeypatch.context() as patch:
            patch.setattr(limits, "TIMEOUT_SECONDS", 0.5)
            patch.setattr(limits, "RETRY_DELAYS_SECONDS", ())
            assert "did not respond" in fetch_source(service, source).error
        assert not service.list_meter_names()
        fetch_successfully(service, source)
    assert_stored(service, READINGS)
