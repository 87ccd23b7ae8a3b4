import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from core.service.source_fetching import fetch_source
from core.service.sources import build_draft, save_source, set_up_source
from tests.support.connectors import assert_stored
from tests.support.https_server import ACCOUNT, API_KEY, OctopusMock, respond_with, serve_https
from tests.support.sources import get_past_date, make_recent_readings

IMPORT, EXPORT, GAS = ("import", "1000"), ("export", "2000"), ("gas", "3000")


@pytest.fixture
def octopus(https_server):
    https_server.respond = OctopusMock()
    return https_server.respond


@pytest.fixture
def create_draft(service, https_server):
    def create(backfill_days=60, **values):
        defaults = {"url": https_server.url, "ca_certificate": https_server.ca_pem, "account": ACCOUNT.lower()}
        values = defaults | {"api_key": API_KEY} | values
        return build_draft(service, "octopus", "Octopus", values, backfill_from=get_past_date(backfill_days))

    return create


def test_set_up_lists_the_meters_and_one_must_be_selected(service, octopus, create_draft):
    octopus.points = {IMPORT: {"E1": None}, EXPORT: {"E1": None}, GAS: {"G1": None}}
    draft, set_up = set_up_source(service, create_draft())
    assert set_up.choices["meters"] == {
        "1000": "Electricity 1000, 1 High Street",
        "2000": "Export 2000, 1 High Street",
        "3000": "Gas 3000, 1 High Street",
    }
    with pytest.raises(MeterwatchError, match="Meters is required"):
        save_source(service, draft)
    for values, message in (({"api_key": "wrong"}, "401"), ({"account": "A-0"}, "no such account")):
        with pytest.raises(MeterwatchError, match=message):
            set_up_source(service, create_draft(**values))


def test_a_year_is_fetched_across_clock_changes_with_its_gaps(service, octopus, create_draft):
    readings = make_recent_readings(370, "30min")
    readings.iloc[5000:5100] = np.nan
    readings.iloc[6000:6004] = 0
    octopus.points, octopus.max_page_size = {IMPORT: {"E1": readings}}, 1000
    source = save_source(service, create_draft(500, meters="1000"))
    assert not fetch_source(service, source).error
    assert_stored(service, readings.dropna(), "Electricity 1000")
    assert fetch_source(service, source).summary == "Nothing new."


def test_meters_get_their_commodity_role_and_unit(service, octopus, create_draft):
    octopus.points = {
        key: {"S": make_recent_readings(3, "30min", seed)} for seed, key in enumerate((IMPORT, EXPORT, GAS))
    }
    source = save_source(service, create_draft(meters="2000\n3000"))
    assert "unit of gas readings" in fetch_source(service, source).error
    save_source(service, build_draft(service, "octopus", "Octopus", {"gas_unit": "m3"}, source))
    assert not fetch_source(service, source).error
    assert {name: (each.commodity, each.role, each.unit) for name, each in service.list_meters().items()} == {
        "Export 2000": ("electricity", "export", "kWh"),
        "Gas 3000": ("gas", "consumption", "m3"),
    }


def test_exchanged_meter_continues_and_counts_no_interval_twice(service, octopus, create_draft):
    readings = make_recent_readings(10, "30min")
    old = pd.concat([readings[:200], readings[200:250] * 0])
    octopus.points = {IMPORT: {"NEW": readings[190:], "OLD": old, "": None}}
    assert not fetch_source(service, save_source(service, create_draft(meters="1000"))).error
    assert_stored(service, readings, "Electricity 1000")


def test_meter_that_catches_up_after_weeks_loses_nothing(service, octopus, create_draft):
    readings = make_recent_readings(50, "30min")
    octopus.points = {IMPORT: {"E1": readings}, GAS: {"G1": readings[: 10 * 48]}}
    source = save_source(service, create_draft(meters="1000\n3000", gas_unit="kWh"))
    fetch_source(service, source)
    octopus.points[GAS] = {"G1": readings}
    assert fetch_source(service, source).summary == "Readings: 1,920 new, 0 corrected."
    assert_stored(service, readings, "Gas 3000")


def test_meter_that_left_the_account_stops_no_other(service, octopus, create_draft):
    octopus.points = {IMPORT: {"E1": make_recent_readings(3, "30min")}}
    result = fetch_source(service, save_source(service, create_draft(meters="9\n1000")))
    assert result.error == "The account no longer has the meter 9; deselect it."
    assert service.list_meter_names() == {"Electricity 1000"}


def test_next_link_cannot_send_the_key_to_another_server(service, octopus, create_draft, https_server):
    readings = make_recent_readings(5, "30min")
    with serve_https(respond_with()) as other:
        octopus.points, octopus.max_page_size, octopus.next_origin = {IMPORT: {"E1": readings}}, 100, other.url
        draft = create_draft(meters="1000", ca_certificate=https_server.ca_pem + other.ca_pem)
        fetch_source(service, save_source(service, draft))
    assert not other.received
    assert_stored(service, readings, "Electricity 1000")


@pytest.mark.parametrize("body", ["", "[]", '{"properties": [1]}', "<html>"])
def test_invalid_response_is_named(service, create_draft, https_server, body):
    https_server.respond = respond_with(body)
    assert "not in the format" in fetch_source(service, save_source(service, create_draft(meters="1000"))).error
