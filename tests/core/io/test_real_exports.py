"""Real exports, against totals that were computed without Meterwatch."""

import json
from dataclasses import replace

import pytest

from core.errors import MeterwatchError
from core.io.meter_files import read_meter_files
from core.io.read_options import ReadOptions

OPTIONS = {
    "history-cumulative-kwh.csv": ReadOptions(unit="kWh"),
    "history-power-irregular.csv": ReadOptions(unit="W"),
    "de-15min-no-header.csv": ReadOptions(unit="kW"),
    "homewizard-gas-m3.csv": ReadOptions(unit="m3"),
    "day-rows-kwh-kvarh-88-days.csv": ReadOptions(clock="utc"),
}


def matches_channel(channel, readings, unit_factor):
    total = abs(channel.get("total", channel.get("total_last_minus_first")))
    tolerance = 2e-3 if "non_numeric" in channel else 1e-6  # that log has sub-second timestamps, which are truncated
    if abs(readings.sum()) * unit_factor != pytest.approx(total, rel=tolerance, abs=1e-4):
        return False
    if "first_start" not in channel:
        return True
    actual = {
        "count": len(readings),
        "first_start": readings.index[0].isoformat(),
        "last_start": readings.index[-1].isoformat(),
    }
    return all(channel.get(key, value) == value for key, value in actual.items())


def test_real_exports_match_expected_totals(shared_data):
    entries = json.loads((shared_data / "exports" / "expected.json").read_text("utf-8"))
    entries = [entry for entry in entries if not entry["path"].startswith(("calendar", "weather"))]
    assert len(entries) > 20
    for entry in entries:
        path, expected = shared_data / "exports" / entry["path"], entry["expected"]
        timezone = expected["time_zone"] if "/" in expected["time_zone"] else "Australia/Brisbane"
        if expected.get("meters") == 0:
            with pytest.raises(MeterwatchError, match=rf"{path.name}.*no meter"):
                read_meter_files([path], timezone)
            continue
        if expected["interval_minutes"] == "billing periods":
            [meter], [channel] = read_meter_files([path], timezone).bills.values(), expected["channels"]
            actual = len(meter.bills), sum(bill.quantity for bill in meter.bills), str(meter.start)
            assert actual == (channel["count"], channel["total"], channel["first_start"][:10])
            continue
        options = replace(OPTIONS.get(path.name, ReadOptions()), spread_gaps=True)  # as `meterwatch read` does
        meters = read_meter_files([path], timezone, options).meters
        actual = [meter.readings.dropna().tz_convert(timezone) for meter in meters.values()]
        for channel in expected["channels"]:
            unit_factor = 1e3 if channel.get("total_unit") == "Wh" else 1e4 if "decilitres" in path.name else 1
            if not channel.get("channel", "").lower().startswith("net"):
                assert any(matches_channel(channel, readings, unit_factor) for readings in actual), (path.name, channel)
