from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.errors import MeterwatchError
from tests.support.buildings import parse_local_time
from tests.support.storage import import_meters, load_values, make_meter

NAN = np.nan


def test_readings_round_trip_exactly(service):
    gas = make_meter([0.1 + 0.2, NAN, -3], name="Robert'); DROP TABLE meters;--", unit="m3", commodity="gas")
    gas = replace(gas, temperature_c=gas.readings * 2)
    import_meters(service, gas)
    [loaded] = service.load_site().meters.values()
    assert (loaded.name, loaded.unit, loaded.commodity, loaded.interval) == (gas.name, "m3", "gas", gas.interval)
    assert loaded.readings.equals(gas.readings)
    assert loaded.temperature_c.equals(gas.temperature_c)
    assert service.list_meters()[gas.name].read_until == parse_local_time("2024-01-01 03:00")


def test_import_is_idempotent(service):
    import_meters(service, make_meter([1, NAN, 3]))
    revision = service.get_revision()
    record = import_meters(service, make_meter([1, NAN, 3]))
    assert record.summary == "Nothing new: all 2 readings were already stored."
    assert (load_values(service), service.get_revision(), len(service.list_imports())) == ([1, -1, 3], revision, 1)


def test_corrections_overwrite_and_are_reported_but_gaps_do_not_overwrite(service):
    import_meters(service, make_meter([1, 2, 3, 4]))
    record = import_meters(service, make_meter([NAN, 30, 4, NAN, 6], "2024-01-01 01:00"))
    assert load_values(service) == [1, 2, 30, 4, -1, 6]
    assert (record.added_count, record.corrected_count, record.unchanged_count) == (1, 1, 1)
    assert record.notes == ("Gym: corrected the reading of 2024-01-01 02:00, from 3.00 to 30.00 kWh in all.",)
    assert service.list_imports()[0] == record


def test_undo_keeps_later_imports(service):
    import_meters(service, make_meter([1, 2]))
    wrong = import_meters(service, make_meter([20, 30], "2024-01-01 01:00"), make_meter([5], name="Pool"))
    import_meters(service, make_meter([4], "2024-01-01 03:00"))
    service.undo_import(wrong.id)
    assert (load_values(service), list(service.list_meters())) == ([1, 2, -1, 4], ["Gym"])
    assert [record.is_undone for record in service.list_imports()] == [False, True, False]
    with pytest.raises(MeterwatchError, match="already undone"):
        service.undo_import(wrong.id)


def test_undo_keeps_a_later_correction(service):
    first = import_meters(service, make_meter([1, 2]))
    second = import_meters(service, make_meter([7]), source="corrected.csv")
    service.undo_import(first.id)
    assert load_values(service) == [7]
    service.undo_import(second.id)
    assert service.list_meters() == {}


@pytest.mark.parametrize("freq", ["h", "D"])
def test_random_imports_and_undos_across_a_clock_change_match_a_dictionary(service, freq):
    def load_readings():
        meters = service.load_site().meters
        return meters["Gym"].readings.dropna().to_dict() if meters else {}

    rng, starts = np.random.default_rng(0), pd.date_range(parse_local_time("2024-03-30"), periods=60, freq=freq)
    states, records = [{}], []
    for _ in range(12):
        meter = make_meter(rng.choice([NAN, 1, 2, 3], 12), starts[rng.integers(48)].tz_localize(None), freq=freq)
        records.append(import_meters(service, meter))
        states.append(states[-1] | meter.readings.dropna().to_dict())
        assert load_readings() == states[-1]
    for record, state in reversed(list(zip(records, states, strict=False))):
        service.undo_import(record.id)
        assert load_readings() == state


def test_shorter_intervals_are_summed_where_they_fill_a_stored_interval(service):
    import_meters(service, make_meter([1, 2]))
    import_meters(service, make_meter([1, 1, 1, 2, 9, 9], "2024-01-01 02:00", freq="15min"))
    assert load_values(service)[:3] == [1, 2, 5]
    assert service.list_meters()["Gym"].read_until == parse_local_time("2024-01-01 03:00")


@pytest.mark.parametrize(
    ("meter", "expected_message"),
    [
        (make_meter([1], unit="m3", commodity="water"), "stored as electricity in kWh"),
        (make_meter([24, 24], freq="D"), "every 60 minutes"),
        (make_meter([1, 1], "2024-01-01 00:30"), "do not fit"),
        (make_meter([1, 1], "2204-01-01"), "30 years"),
    ],
)
def test_mismatched_meter_aborts_the_import(service, meter, expected_message):
    import_meters(service, make_meter([1, 2]))
    with pytest.raises(MeterwatchError, match=expected_message):
        import_meters(service, make_meter([5], name="Pool"), meter)
    assert (load_values(service), list(service.list_meters()), len(service.list_imports())) == ([1, 2], ["Gym"], 1)


def test_weather_is_merged_by_hour(service):
    def add_weather(start, *temperatures):
        service.add_weather(make_meter(temperatures, start).readings.to_frame("temperature_c"))

    add_weather("2024-01-01", 1, 2)
    add_weather("2024-01-01 01:00", 5, 6)
    revision = service.get_revision()
    add_weather("2024-01-01 01:00", 5, 6)
    assert (service.load_site().weather["temperature_c"].tolist(), service.get_revision()) == ([1, 5, 6], revision)
