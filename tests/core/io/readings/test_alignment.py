"""Start or end timestamps in a file that does not state which."""

import numpy as np
import pandas as pd
import pytest

from tests.support.meter_files import get_finding_kinds, read_content

HOUR, TIMEZONE = pd.Timedelta("1h"), "America/New_York"


def make_readings(first="2024-01-15 14:00", last="2024-01-25 09:00"):
    starts = pd.date_range(first, last, freq=HOUR, tz=TIMEZONE)
    return pd.Series(np.random.default_rng(0).integers(10, 20, len(starts)), starts, float)


def format_table(readings, is_end, name="Main", time_format="%Y-%m-%d %H:%M"):
    times = (readings.index.tz_localize(None) + HOUR * int(is_end)).strftime(time_format)
    return "".join(f"{name},{time},{value}\n" for time, value in zip(times, readings, strict=True))


def read_rows(text, title="", timezone=TIMEZONE):
    return read_content(f"{title}site,time,kWh\n{text}", timezone)


def on_one_day(readings):
    return readings.index.day == 20


EVIDENCE = {
    "the first timestamp": make_readings("2024-01-15 00:00"),
    "the last timestamp": make_readings(last="2024-01-25 23:00"),
    "missing": make_readings().pipe(lambda readings: readings[~on_one_day(readings)]),
    "constant days": make_readings().pipe(lambda readings: readings.mask(on_one_day(readings), 0)),
    "a daily step": make_readings().pipe(lambda readings: readings + 50 * (readings.index.day % 2)),
}


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("is_end", [False, True])
def test_each_kind_of_evidence_decides_alone(evidence, is_end):
    result = read_rows(format_table(EVIDENCE[evidence], is_end))
    assert result.meters["Main"].readings.index[0] == EVIDENCE[evidence].index[0]
    texts = [finding.text for finding in result.findings if "stamps" in finding.kind]
    assert [evidence in text for text in texts] == [True] * (is_end or evidence != "the first timestamp")


def test_rows_at_a_clock_change_show_ends():
    readings = make_readings("2024-03-08 14:00", "2024-03-11 09:00")
    assert (read_rows(format_table(readings, True)).meters["Main"].readings.index == readings.index).all()


def test_starts_are_assumed_and_reported_without_evidence():
    result = read_rows(format_table(make_readings(), False))
    assert result.meters["Main"].readings.index[0] == make_readings().index[0]
    assert get_finding_kinds(result) == {"assumed stamps"}


def test_missing_utc_day_and_time_switch_at_one_are_no_evidence_of_ends():
    readings = make_readings()
    without_day = readings[(readings.index - HOUR).day != 20]  # in Berlin, a UTC day begins at 01:00
    for each in (without_day, readings + 50 * readings.index.hour.isin(range(1, 6))):
        assert "assumed stamps" in get_finding_kinds(read_rows(format_table(each, False), timezone="Europe/Berlin"))


def test_range_from_midnight_to_midnight_inclusive_has_starts():
    readings = make_readings("2024-01-15", "2024-01-25")
    assert read_rows(format_table(readings, False)).meters["Main"].readings.index[0] == readings.index[0]


@pytest.mark.parametrize("is_end", [False, True])
def test_utc_timestamps_may_cover_local_days(is_end):
    readings = make_readings("2024-07-01", "2024-07-03 23:00").tz_convert("UTC")
    result = read_rows(format_table(readings, is_end, time_format="%Y-%m-%dT%H:%M:%SZ"))
    assert result.meters["Main"].readings.index[0] == readings.index[0]


def test_midnight_after_the_other_times_of_its_date_is_an_end():
    readings = make_readings("2024-01-15", "2024-01-16 23:00")
    text = "".join(f"Main,{start:%Y-%m-%d} {start + HOUR:%H:%M},{value}\n" for start, value in readings.items())
    assert read_rows(text).meters["Main"].readings.tolist() == readings.tolist()


@pytest.mark.parametrize("evidence", ["the last timestamp", "missing"])
def test_meters_of_a_file_share_their_alignment(evidence):
    result = read_rows(format_table(EVIDENCE[evidence], True) + format_table(make_readings(), True, "Gym"))
    assert result.meters["Gym"].readings.index[0] == make_readings().index[0]


@pytest.mark.parametrize(
    ("title", "is_end"),
    [
        ("Times mark the end of each interval", True),
        ("Zeitstempel: Intervallende", True),
        ("Data type,Hour ending", True),
        ("Period ending,2024-01-25", False),
    ],
)
def test_title_states_the_alignment(title, is_end):
    result = read_rows(format_table(make_readings(), is_end), f"{title}\n\n")
    assert result.meters["Main"].readings.index[0] == make_readings().index[0]
    assert get_finding_kinds(result) == (set() if is_end else {"assumed stamps"})
