from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.settings import FEATURES, Settings, Windows
from core.features.columns import build_reading_columns
from tests.support.buildings import TIMEZONE, modify_readings, simulate_building
from tests.support.histories import make_history

SCHOOL = modify_readings(simulate_building(until="2024-03-24"), "2024-03-03 10:00", "2024-03-03 15:00", np.nan)
ALL_FEATURES = Settings(features=frozenset(FEATURES), windows=Windows(72))
CALENDAR = Calendar(ranges=(DayRange(date(2024, 3, 6), date(2024, 3, 6), "half"),))


def build_table(settings=ALL_FEATURES, meter=SCHOOL, **site_fields):
    history = make_history(meter, settings, calendar=CALENDAR, **site_fields)
    columns = build_reading_columns(history, settings, 1.0 * (history.weekday < 5))
    table = {name: history.grid.to_intervals(matrix) for name, matrix in columns.items()}
    return pd.DataFrame(table, history.grid.timestamps, dtype=float).tz_convert(TIMEZONE)


@pytest.mark.parametrize("text", ["2024-03-06 06:00", "2024-03-06 07:00", "2024-03-07 16:00", "2024-03-09 12:00"])
def test_columns_and_their_order_match_a_slow_calculation(text):
    time = pd.Timestamp(text, tz=TIMEZONE)
    readings, temperatures = SCHOOL.readings, SCHOOL.temperature_c.loc[: time.tz_convert("UTC")]
    input_end = time.normalize() - pd.Timedelta(days=1)
    window = readings[(readings.index >= input_end - pd.Timedelta(days=3)) & (readings.index < input_end)]
    expected = {
        "time_of_day": time.hour,
        "day_of_week": time.weekday(),
        "month": 3,
        "closed_day": time.weekday() >= 5,
        "closed_day: staff only": 0,
        "half_day": time.day == 6,
        "occupied_hours": time.weekday() < 5 and 7 <= time.hour < 16,
        "temperature: now": temperatures.iloc[-1],
        "temperature: 48 h": np.average(temperatures[::-1], weights=0.5 ** (np.arange(len(temperatures)) / 48)),
        "day_of_year: season": np.cos(2 * np.pi * (time.day_of_year + 10) / 365.25),
        "window_mean": window.mean(),
        "window_median": window.median(),
        "window_std": window.std(ddof=0),
        "window_min": window.min(),
        "window_max": window.max(),
    }
    row = build_table().loc[time]
    assert list(row.index) == list(expected)
    assert row.tolist() == pytest.approx([*map(float, expected.values())], rel=1e-5)


def test_the_linear_model_gets_an_indicator_for_each_hour_and_weekday():
    table = build_table(Settings(model="linear", features={"time_of_day", "day_of_week"}))
    row = table.loc["2024-03-06 07:00"]
    assert len(row) == 24 + 7
    assert row[row != 0].to_dict() == {"time_of_day: 07:00": 1, "day_of_week: Wednesday": 1}


def test_site_weather_fills_gaps_in_the_meters_own_temperature():
    meter = replace(SCHOOL, temperature_c=SCHOOL.temperature_c.mask(np.arange(len(SCHOOL.readings)) == 1))
    table = build_table(meter=meter, weather=pd.DataFrame({"temperature_c": -30.0}, SCHOOL.readings.index))
    assert table["temperature: now"].iloc[:2].tolist() == pytest.approx([SCHOOL.temperature_c.iloc[0], -30])


def test_a_daily_reading_gets_its_own_days_mean_temperature():
    meter = replace(simulate_building(until="2024-03-24", interval="D"), temperature_c=None)
    table = build_table(meter=meter, weather=SCHOOL.temperature_c.to_frame("temperature_c"))
    expected = SCHOOL.temperature_c.tz_convert(TIMEZONE).resample("D").mean()
    assert table["temperature: now"].tolist() == pytest.approx(expected.tolist(), rel=1e-5)
