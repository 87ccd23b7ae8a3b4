import logging
import os
import traceback
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlencode

import pandas as pd
import pytest

from core.domain.config import Location
from core.errors import MeterwatchError
from core.io.weather import open_meteo
from core.io.weather.open_meteo import KEY_VARIABLE, SERVER_VARIABLE, build_url, fetch_weather, search_locations
from tests.support.open_meteo import ARCHIVE_C, DISCONNECT, FORECAST_C, HANG, TRICKLE, TRUNCATED, mock_open_meteo
from tests.support.tls import create_certificates

LOCATION = Location("Springfield", 42.10148, -72.58981)
API_KEY = "hunter2/é +"
TODAY = datetime.now(UTC).date()
SINCE = TODAY - timedelta(days=400)


@pytest.fixture(autouse=True)
def mock_server(monkeypatch):
    monkeypatch.setattr(open_meteo, "RETRY_DELAYS_SECONDS", (0, 0))
    with mock_open_meteo() as server:
        yield server


def test_region_suffix_sorts_its_town_first():
    names = [location.name for location in search_locations("Springfield, massachusetts")]
    assert names == ["Springfield, Massachusetts", "Springfield, Illinois, United States"]


def test_location_name_is_url_encoded(mock_server):
    with pytest.raises(MeterwatchError, match="has no location"):
        search_locations("A&count=1#é")
    assert mock_server.requests == [("search", {"name": "A&count=1#é", "count": "20"})]


@pytest.mark.parametrize("delay_days", [5, 10])
def test_forecast_fills_hours_missing_from_archive(mock_server, tmp_path, delay_days):
    mock_server.delay_days = delay_days
    celsius = fetch_weather(LOCATION, SINCE, tmp_path)["temperature_c"]
    assert celsius.notna().all()
    assert set(celsius.index.diff().dropna()) == {pd.Timedelta(hours=1)}
    assert (celsius.index[0].date(), celsius.index[-1].date()) == (SINCE - timedelta(1), TODAY + timedelta(15))
    assert set(celsius[: str(TODAY - timedelta(delay_days + 1))]) == {ARCHIVE_C}
    assert set(celsius[str(TODAY - timedelta(delay_days)) :]) == {FORECAST_C}


def test_irradiance_is_aligned_to_interval_start(tmp_path):
    assert fetch_weather(LOCATION, SINCE, tmp_path).loc[f"{SINCE} 11:00", "sunshine_w_m2"] == 12


def test_coordinates_are_rounded_to_two_decimals(mock_server, tmp_path):
    fetch_weather(LOCATION, TODAY, tmp_path)
    assert {(query["latitude"], query["longitude"]) for _, query in mock_server.requests} == {("42.10", "-72.59")}


def test_only_stale_or_corrupt_cache_files_are_refetched(mock_server, tmp_path):
    first = fetch_weather(LOCATION, SINCE, tmp_path)
    mock_server.requests.clear()
    pd.testing.assert_frame_equal(fetch_weather(LOCATION, SINCE, tmp_path), first)
    assert not mock_server.requests

    for file in tmp_path.iterdir():
        os.utime(file, (0, file.stat().st_mtime - 7200))
    min(tmp_path.iterdir()).write_text('{"hourly": {"ti')
    pd.testing.assert_frame_equal(fetch_weather(LOCATION, SINCE, tmp_path), first)
    assert [name for name, _ in mock_server.requests] == ["archive", "forecast"]


def test_fetch_needs_no_writable_cache_directory(tmp_path):
    (tmp_path / "file").touch()
    assert fetch_weather(LOCATION, SINCE, tmp_path / "file" / "weather")["temperature_c"].notna().all()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no POSIX permissions.")
def test_only_the_owner_can_list_the_cached_coordinates(tmp_path):
    fetch_weather(LOCATION, SINCE, tmp_path / "weather")
    assert (tmp_path / "weather").stat().st_mode & 0o777 == 0o700


def test_rate_limit_is_not_retried_and_fetch_resumes(mock_server, tmp_path):
    mock_server.responses["forecast"] = 429, {"error": True, "reason": "Minutely API request limit exceeded."}
    with pytest.raises(MeterwatchError, match=r"limit was reached \(Minutely"):
        fetch_weather(LOCATION, SINCE, tmp_path)
    assert [name for name, _ in mock_server.requests].count("forecast") == 1
    mock_server.responses.clear()
    mock_server.requests.clear()
    fetch_weather(LOCATION, SINCE, tmp_path)
    assert [name for name, _ in mock_server.requests] == ["forecast"]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((400, {"error": True, "reason": "Invalid date"}), "Invalid date"),
        ((200, {"error": True, "reason": "Busy"}), "Busy"),
        ((502, b"<html>Bad gateway"), "status 502"),
        ((200, b"<html>Sign in to the guest network"), "invalid response"),
        ((200, {"hourly": {"time": [0], "temperature_2m": [1, 2, 3], "shortwave_radiation": [1]}}), "invalid response"),
    ],
)
def test_invalid_response_raises_and_is_not_cached(mock_server, tmp_path, response, message):
    mock_server.responses["archive"] = response
    with pytest.raises(MeterwatchError, match=message):
        fetch_weather(LOCATION, date(2024, 5, 1), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("status", "reason", "remedy"),
    [
        (403, "This API endpoint requires the API Professional or Enterprise plan", "not a Standard one"),
        (400, "The supplied API key is invalid.", f"Check {KEY_VARIABLE}"),
    ],
)
def test_refused_key_is_not_reported_as_transient(mock_server, monkeypatch, tmp_path, status, reason, remedy):
    monkeypatch.setenv(KEY_VARIABLE, API_KEY)
    mock_server.responses["archive"] = status, {"error": True, "reason": reason}
    with pytest.raises(MeterwatchError, match=remedy) as error:
        fetch_weather(LOCATION, date(2024, 5, 1), tmp_path)
    assert "later" not in str(error.value)


@pytest.mark.parametrize("failure", [(503, b"Unavailable"), DISCONNECT, TRUNCATED])
def test_transient_failure_is_retried(mock_server, failure):
    mock_server.queued_responses += [failure] * 2
    assert len(search_locations("Springfield")) == 2
    assert len(mock_server.requests) == 3


@pytest.mark.parametrize(
    ("response", "message", "request_count"),
    [
        (DISCONNECT, "could not be reached", 3),
        ((503, b"Unavailable"), "status 503", 3),
        ((400, {"reason": f"The key {API_KEY} is invalid"}), "is invalid", 1),
        ((429, {"reason": f"Limit for /v1/search?{urlencode({'apikey': API_KEY})}"}), "rate limit", 1),
    ],
)
def test_api_key_is_absent_from_tracebacks_and_logs(mock_server, monkeypatch, caplog, response, message, request_count):
    monkeypatch.setenv(KEY_VARIABLE, API_KEY)
    caplog.set_level(logging.DEBUG)
    mock_server.responses["search"] = response
    with pytest.raises(MeterwatchError, match=message) as error:
        search_locations("Springfield")
    assert [query["apikey"] for _, query in mock_server.requests] == [API_KEY] * request_count
    assert "hunter2" not in "".join(traceback.format_exception(error.value)) + caplog.text


def test_api_key_selects_paid_host(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv(SERVER_VARIABLE, "")
        assert build_url("archive", a=1) == "https://archive-api.open-meteo.com/v1/archive?a=1"
        patch.setenv(KEY_VARIABLE, "k")
        assert build_url("forecast") == "https://customer-api.open-meteo.com/v1/forecast?apikey=k"


@pytest.fixture(params=["search", "archive", "forecast"])
def endpoint(request):
    return request.param


def call_endpoint(endpoint, cache_directory):
    return search_locations("Springfield") if endpoint == "search" else fetch_weather(LOCATION, SINCE, cache_directory)


@pytest.mark.parametrize("response", [HANG, TRICKLE])
def test_unfinished_response_times_out(mock_server, monkeypatch, tmp_path, endpoint, response):
    if endpoint == "forecast":  # cache the archive, so that the short timeout applies only to the forecast
        fetch_weather(LOCATION, SINCE, tmp_path)
        next(tmp_path.glob("*forecast.json")).unlink()
    mock_server.responses[endpoint] = response
    monkeypatch.setattr(open_meteo, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(MeterwatchError, match=r"no response within 0\.05 seconds"):
        call_endpoint(endpoint, tmp_path)


def test_retries_are_bounded(mock_server, tmp_path, endpoint):
    mock_server.responses[endpoint] = 503, b"Unavailable"
    with pytest.raises(MeterwatchError, match="status 503"):
        call_endpoint(endpoint, tmp_path)
    assert [name for name, _ in mock_server.requests].count(endpoint) == 3


def test_oversized_response_is_refused_without_retry(mock_server, tmp_path, endpoint):
    mock_server.responses[endpoint] = 200, b" " * (open_meteo.MAX_RESPONSE_BYTES + 1)
    with pytest.raises(MeterwatchError, match="exceeds 10 MB"):
        call_endpoint(endpoint, tmp_path)
    assert [name for name, _ in mock_server.requests].count(endpoint) == 1


def test_certificate_is_verified(monkeypatch, tmp_path):
    certificates = create_certificates(tmp_path)
    with mock_open_meteo(certificates.create_server_context()) as server:
        with pytest.raises(MeterwatchError, match="certificate is not trusted"):
            search_locations("Springfield")
        assert not server.requests
        (tmp_path / "ca.pem").write_text(certificates.ca_pem)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert len(search_locations("Springfield")) == 2
