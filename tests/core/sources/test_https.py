import gzip
import io
import logging
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from cryptography import x509

from core.service.source_fetching import fetch_source
from core.sources import limits
from tests.support.connectors import assert_stored
from tests.support.https_server import respond_with, serve_https
from tests.support.sources import (
    PASSWORD,
    URL_TOKEN,
    add_https_source,
    format_readings,
    get_past_date,
    make_recent_readings,
)

READINGS = make_recent_readings()
CSV = format_readings(READINGS)


def respond_with_period(readings):
    def respond(handler):
        since, until = (pd.Timestamp(handler.query[key], tz="Europe/London") for key in ("from", "to"))
        handler.send_content(format_readings(readings[(readings.index >= since) & (readings.index < until)]))

    return respond


def test_file_is_imported_once(service, https_server):
    https_server.respond = respond_with(CSV)
    source = add_https_source(service, https_server)
    assert fetch_source(service, source).summary == "Readings: 480 new, 0 corrected."
    second = fetch_source(service, source)
    assert (second.summary, second.error) == ("Nothing new.", "")
    assert_stored(service, READINGS)
    assert b64decode(https_server.received[0].headers["Authorization"].split()[1]).decode() == f"energy:{PASSWORD}"


def convert_to_parquet(text):
    return pd.read_csv(io.StringIO(text)).to_parquet()


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace(",", ";").encode("utf-16"),
        convert_to_parquet,
    ],
)
def test_format_is_detected_from_the_content(service, https_server, convert):
    https_server.respond = respond_with(convert(CSV))
    assert not fetch_source(service, add_https_source(service, https_server)).error
    assert_stored(service, READINGS)


def test_token_and_user_info_become_the_authorization(service, https_server):
    https_server.respond = respond_with(CSV)
    url = https_server.url.replace("//", "//ann:p%40ss@") + "/größe 1.csv"
    fetch_source(service, add_https_source(service, https_server, "A", user="", password="abc123"))
    fetch_source(service, add_https_source(service, https_server, "B", url=url, user="", password=""))
    assert [each.headers["Authorization"] for each in https_server.received] == ["Bearer abc123", "Basic YW5uOnBAc3M="]


def test_backfill_is_paged_and_the_overlap_finds_late_readings(service, https_server):
    readings = make_recent_readings(70)
    incomplete = readings.copy()
    incomplete.iloc[-100:-90] = np.nan
    https_server.respond = respond_with_period(incomplete)
    source = add_https_source(service, https_server, query="from={since}&to={until}", backfill_days=120)
    assert not fetch_source(service, source).error
    assert len(https_server.received) == 4
    assert_stored(service, incomplete.dropna())

    https_server.respond = respond_with_period(readings)
    assert fetch_source(service, source).summary == "Readings: 10 new, 0 corrected."
    assert [each.query["from"] for each in https_server.received[4:]] == [f"{readings.index[-7 * 24]:%Y-%m-%d}"]
    assert_stored(service, readings)


def test_interrupted_backfill_resumes(service, https_server):
    readings = make_recent_readings(90)
    respond = respond_with_period(readings)
    https_server.respond = lambda each: respond(each) if len(https_server.received) < 3 else each.send_content("", 503)
    source = add_https_source(service, https_server, query="from={since}&to={until}", backfill_days=91)
    assert "503 Service Unavailable" in fetch_source(service, source).error
    assert len(https_server.received) == 5  # two pages, and three attempts at the third
    https_server.respond = respond
    assert not fetch_source(service, source).error
    assert https_server.received[5].query["from"] > str(get_past_date(40))
    assert_stored(service, readings)


def test_transient_failure_is_retried_and_a_refused_password_is_not(service, https_server):
    source = add_https_source(service, https_server)
    https_server.respond = lambda each: each.send_content(CSV, 200 if len(https_server.received) == 3 else 429)
    assert not fetch_source(service, source).error
    https_server.respond = respond_with("", 401)
    assert "check the password" in fetch_source(service, source).error
    assert len(https_server.received) == 4


@pytest.mark.parametrize(
    ("headers", "content"),
    [({"Content_Length": len(CSV)}, CSV[:-3]), ({"Transfer_Encoding": "chunked"}, f"{len(CSV):x}\r\n{CSV[:-3]}")],
    ids=["length", "chunked"],
)
def test_truncated_response_is_not_imported(service, https_server, headers, content):
    https_server.respond = respond_with(content, **headers)
    assert fetch_source(service, add_https_source(service, https_server)).error
    assert not service.list_meter_names()


def test_certificate_is_verified(service, https_server):
    source = add_https_source(service, https_server, ca_certificate="")
    assert "certificate is not trusted" in fetch_source(service, source).error
    with serve_https(names=[x509.DNSName("other.invalid")]) as other:
        assert "mismatch" in fetch_source(service, add_https_source(service, other, "Other")).error
    assert not https_server.received + other.received


def test_plain_http_is_refused_also_in_a_redirect(service, https_server):
    http_url = https_server.url.replace("https", "http")
    assert "https://" in fetch_source(service, add_https_source(service, https_server, "A", url=http_url)).error
    https_server.respond = respond_with("", 302, Location=http_url)
    assert "not followed" in fetch_source(service, add_https_source(service, https_server, "B")).error
    https_server.respond = respond_with("", 302, Location="/again")
    assert "more than 5 times" in fetch_source(service, add_https_source(service, https_server, "C")).error


def test_redirect_keeps_credentials_only_within_the_origin(service, https_server):
    with serve_https(respond_with(CSV)) as other:
        https_server.respond = lambda each: each.send_content(
            "", 307, Location=other.url if each.path == "/a" else "/a"
        )
        source = add_https_source(service, https_server, ca_certificate=https_server.ca_pem + other.ca_pem)
        assert not fetch_source(service, source).error
    assert ["Authorization" in each.headers for each in https_server.received + other.received] == [True, True, False]


@pytest.mark.parametrize("has_length", [True, False])
def test_size_is_limited(service, https_server, monkeypatch, has_length):
    def stream_forever(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not https_server.stopped.is_set():
            handler.wfile.write(CSV.encode())

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    https_server.respond = respond_with(CSV) if has_length else stream_forever
    assert "exceeds the limit" in fetch_source(service, add_https_source(service, https_server)).error


def test_silent_server_times_out(service, https_server, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.1)
    https_server.respond = lambda _: https_server.stopped.wait()
    assert "did not respond within 0.1 seconds" in fetch_source(service, add_https_source(service, https_server)).error


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nHeader: "], ids=["body", "header"])
def test_slow_response_ends_at_the_deadline(service, https_server, monkeypatch, start):
    def respond_slowly(handler):
        handler.wfile.write(start)
        while not https_server.stopped.wait(0.02):
            handler.wfile.write(b"x")

    monkeypatch.setattr(limits, "DEADLINE_SECONDS", 0.3)
    https_server.respond = respond_slowly
    assert "did not finish within 0.3 seconds" in fetch_source(service, add_https_source(service, https_server)).error


@pytest.mark.parametrize(
    "respond",
    [
        respond_with("time,kwh\n" + CSV.replace("Gym,", "").partition("\n")[2]),
        respond_with(f"<!DOCTYPE html><p>{URL_TOKEN}</p>"),
        respond_with(f"{URL_TOKEN},{PASSWORD}\n{URL_TOKEN},{PASSWORD}\n"),
        respond_with(f'{{"error": "{URL_TOKEN} has expired"}}'),
        respond_with(URL_TOKEN, 500),
        respond_with("", 302, Location=f"https://[{URL_TOKEN}"),
        lambda handler: handler.wfile.write(handler.path.encode() + b"\r\n"),
    ],
)
def test_no_secret_reaches_a_message_a_log_or_a_backup(workspace, service, https_server, caplog, respond):
    caplog.set_level(logging.DEBUG)
    https_server.respond = respond
    result = fetch_source(service, add_https_source(service, https_server))
    assert bool(result.error) != (service.list_meter_names() == {"Supplier"})
    assert "unexpected" not in result.error
    output = (repr(result) + caplog.text).encode() + workspace.create_backup_bytes()
    assert URL_TOKEN.encode() not in output
    assert PASSWORD.encode() not in output
