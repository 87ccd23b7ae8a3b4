import itertools
from datetime import date

import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.service.source_fetching import fetch_source
from core.service.sources import set_up_source
from core.sources import limits
from core.sources.home_assistant import require_local_address
from tests.support.connectors import (
    AUTUMN,
    SPRING,
    add_source,
    assert_stored,
    create_draft,
    fetch_successfully,
    get_set_up_error,
    make_readings,
)
from tests.support.servers.faults import reserve_closed_port, serve_silence
from tests.support.servers.home_assistant import import_statistics, mock_home_assistant, run_home_assistant
from tests.support.servers.process import HOST

KIND = "home_assistant"
STATISTICS_COMMAND = "recorder/statistics_during_period"
READINGS = make_readings()
METER_NUMBERS = itertools.count()
pytestmark = pytest.mark.usefixtures("secret_leak_check")


@pytest.fixture(scope="module")
def home_assistant():
    with run_home_assistant() as server:
        yield server


@pytest.fixture
def mock_server():
    with mock_home_assistant() as server:
        import_statistics(server, "sensor.gym", compute_sums(READINGS))
        server.messages.clear()
        yield server


@pytest.fixture
def meter():
    return f"sensor.gym_{next(METER_NUMBERS)}"


def compute_sums(readings):
    """Return the running total, from the hour before `readings`. It does not start at zero."""
    return pd.concat([pd.Series([5000.0], [readings.index[0] - pd.Timedelta(hours=1)]), readings]).cumsum()


def build_values(server, *meters):
    return {"url": server.url, "token": server.token, "meters": "\n".join(meters)}


@pytest.mark.parametrize("first_day", [SPRING, AUTUMN])
def test_backfill_is_stored_across_pages_and_clock_change(service, home_assistant, meter, first_day):
    readings = make_readings(first_day, 40)
    import_statistics(home_assistant, meter, compute_sums(readings))
    source = add_source(service, KIND, build_values(home_assistant, meter))
    assert len(fetch_successfully(service, source).records) > 1
    assert_stored(service, readings, meter)


def test_set_up_lists_only_energy_and_volume(service, home_assistant, meter):
    import_statistics(home_assistant, meter, compute_sums(READINGS[:2]), name="Gym")
    import_statistics(home_assistant, f"{meter}_cost", compute_sums(READINGS[:2]), "EUR", None)
    choices = set_up_source(service, create_draft(service, KIND, build_values(home_assistant)))[1].choices["meters"]
    assert choices[meter] == f"Gym ({meter})"
    assert f"{meter}_cost" not in choices


@pytest.mark.parametrize(
    ("suffix", "unit", "unit_class", "expected"),
    [
        ("energy", "Wh", "energy", ("kWh", "electricity", "consumption")),
        ("solar_generation", "Wh", "energy", ("kWh", "electricity", "generation")),
        ("water", "L", "volume", ("m3", "water", "consumption")),
        ("gas", "L", "volume", ("m3", "gas", "consumption")),
    ],
)
def test_unit_is_converted(service, home_assistant, meter, suffix, unit, unit_class, expected):
    name = f"{meter}_{suffix}"
    import_statistics(home_assistant, name, compute_sums(READINGS) * 1000, unit, unit_class)
    fetch_successfully(service, add_source(service, KIND, build_values(home_assistant, name)))
    assert_stored(service, READINGS, name)
    stored = service.load_site().meters[name]
    assert (stored.unit, stored.commodity, stored.role) == expected


def test_outage_is_a_gap_and_late_statistics_fill_it(service, home_assistant, meter):
    sums, outage = compute_sums(READINGS), READINGS.index[200:210]
    import_statistics(home_assistant, meter, sums.drop(outage))
    source = add_source(service, KIND, build_values(home_assistant, meter))
    fetch_successfully(service, source)
    assert_stored(service, READINGS.drop(READINGS.index[200:211]), meter)
    import_statistics(home_assistant, meter, sums[outage])
    fetch_successfully(service, source)
    assert_stored(service, READINGS, meter)


def test_removed_statistic_blocks_no_other(service, home_assistant, meter):
    import_statistics(home_assistant, meter, compute_sums(READINGS))
    source = add_source(service, KIND, build_values(home_assistant, "sensor.removed", meter))
    assert "no longer has sensor.removed" in fetch_source(service, source).error
    assert_stored(service, READINGS, meter)


def test_empty_period_is_reported(service, home_assistant, meter):
    import_statistics(home_assistant, meter, compute_sums(READINGS))
    source = add_source(service, KIND, build_values(home_assistant, meter), backfill_from=date(2026, 1, 1))
    assert "returned no readings" in fetch_source(service, source).error


def test_wrong_token_is_named(service, home_assistant):
    error = get_set_up_error(service, KIND, build_values(home_assistant) | {"token": "hunter2 wrong"})
    assert ("refused the access token" in str(error), error.parameter) == (True, "token")


def test_address_of_a_dashboard_page_is_accepted(service, mock_server):
    values = build_values(mock_server, "sensor.gym") | {"url": f"{mock_server.url}/lovelace/0"}
    fetch_successfully(service, add_source(service, KIND, values))


@pytest.mark.parametrize("failure", ["disconnect", "unknown_error"])
def test_transient_failure_resumes_at_its_page(service, mock_server, failure):
    mock_server.failures[STATISTICS_COMMAND] = [None, failure]
    fetch_successfully(service, add_source(service, KIND, build_values(mock_server, "sensor.gym")))
    starts = [each["start_time"] for each in mock_server.messages if each["type"] == STATISTICS_COMMAND]
    assert starts[0] < starts[1] == starts[2] < starts[3]
    assert_stored(service, READINGS, "sensor.gym")


def test_unanswered_command_times_out(service, mock_server, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.2)
    mock_server.failures[STATISTICS_COMMAND] = ["hang"] * 3
    source = add_source(service, KIND, build_values(mock_server, "sensor.gym"))
    assert "did not respond" in fetch_source(service, source).error


def test_missing_recorder_is_named(service, mock_server):
    mock_server.failures["recorder/list_statistic_ids"] = ["unknown_command"]
    assert "Recorder" in str(get_set_up_error(service, KIND, build_values(mock_server)))


def test_oversized_response_is_refused(service, mock_server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2000)
    source = add_source(service, KIND, build_values(mock_server, "sensor.gym"))
    assert "choose fewer meters" in fetch_source(service, source).error


def test_certificate_is_verified(service, certificates):
    with mock_home_assistant(certificates.create_server_context()) as server:
        assert "certificate is not trusted" in str(get_set_up_error(service, KIND, build_values(server)))
        assert not server.messages
        values = build_values(server) | {"ca_certificate": certificates.ca_pem}
        assert "no long-term statistics" in str(get_set_up_error(service, KIND, values))


def test_redirect_does_not_receive_the_token(service, mock_server):
    with mock_home_assistant() as redirecting:
        redirecting.redirect = mock_server.url.replace("http", "ws") + "/api/websocket"
        assert get_set_up_error(service, KIND, build_values(redirecting)).parameter == "url"
    assert not mock_server.messages


@pytest.mark.parametrize(
    ("open_port", "message"), [(serve_silence, "did not respond"), (reserve_closed_port, "refused")]
)
def test_unreachable_server_is_reported(service, monkeypatch, open_port, message):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.2)
    with open_port() as port:
        assert message in str(get_set_up_error(service, KIND, {"url": f"http://{HOST}:{port}", "token": "hunter2"}))


@pytest.mark.parametrize("url", [f"{HOST}:8123", f"ftp://{HOST}", f"http://{HOST}:port", "http://"])
def test_malformed_address_is_refused(service, url):
    assert get_set_up_error(service, KIND, {"url": url, "token": "hunter2"}).parameter == "url"


def test_unencrypted_address_must_be_local():
    require_local_address("homeassistant", "192.168.1.20")
    require_local_address("homeassistant.local", "2a00::20")
    with pytest.raises(MeterwatchError, match="must start with https://"):
        require_local_address("home.example", "2a00::20")
