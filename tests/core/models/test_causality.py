from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.domain.calendar import Calendar
from core.domain.settings import FEATURES, Forest, Settings, Windows
from core.domain.time import HOUR
from core.models.predict import predict_meter
from core.pipeline import run_pipeline
from tests.support.buildings import (
    TIMEZONE,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)

BAND_COLUMNS = ["predicted", "lower", "upper", "scale"]
METERS = [simulate_building(name, until="2024-05-05", seed=seed) for seed, name in enumerate("ABC")]
NORWAY = Calendar("NO")


def make_settings(preset, windows):
    forest = Forest(trees=4, min_leaf_rows=1)
    return Settings.of(preset, windows=windows, features=set(FEATURES), forest=forest, learn_until=date(2024, 3, 10))


@pytest.mark.parametrize("preset", ["recommended", "classic"])
@pytest.mark.parametrize("hours", [(6, 0, 6), (6, 5, 24), (168, 24, 24), (168, 5, 6), (168, 72, 168), (0, 24, 24)])
@pytest.mark.parametrize("window_index", [0, 2])
def test_a_reading_affects_its_own_meters_prediction_only_after_the_gap(preset, hours, window_index):
    # Autocorrelated noise makes the latest readings the best predictors, so that a forest would use a leaked one.
    noise = np.random.default_rng(4).normal(0, 3, len(METERS[0].readings)).cumsum()
    meter, windows = replace(METERS[0], readings=METERS[0].readings + 500 + noise), Windows(*hours)
    start = pd.Timestamp("2024-03-11") + window_index * windows.output_hours * HOUR  # from the first evaluated Monday
    modified = modify_readings(meter, str(start - windows.gap_hours * HOUR), "2025", -300)
    before, after = (
        predict_meter(make_site(first, *METERS[1:]), make_settings(preset, windows), "A").judged[BAND_COLUMNS]
        for first in (meter, modified)
    )
    is_unaffected = before.index < parse_local_time(str(start + windows.output_hours * HOUR))
    assert is_unaffected.any()
    pd.testing.assert_frame_equal(before[is_unaffected], after[is_unaffected], check_exact=True)
    assert before.equals(after) == (preset == "classic" and not windows.input_hours)


@pytest.mark.parametrize("preset", ["recommended", "classic"])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(
    windows=st.builds(Windows, *map(st.sampled_from, ([0, 6, 168], [0, 5, 24, 72], [6, 24, 168]))),
    evaluated_hours=st.integers(1, 50 * 24),
)
def test_later_readings_change_no_prediction_and_no_alarm(preset, windows, evaluated_hours):
    end = parse_local_time("2024-03-11") + evaluated_hours * HOUR
    raised_baseload = modify_readings(METERS[0], "2024-03-20", "2024-04-06", 9)
    meters = [
        modify_readings(raised_baseload, "2024-03-26 02:00", "2024-03-26 04:00", 70),
        modify_readings(METERS[1], "2024-04-08", "2024-04-20", 30, hours=[4, 5, 6], weekdays=range(5)),
        modify_readings(METERS[2], "2024-03-14 12:00", "2024-03-16", lambda old: old.iloc[0]),
    ]
    full, truncated = (
        run_pipeline(make_site(*site_meters, calendar=NORWAY, settings=make_settings(preset, windows)))
        for site_meters in (meters, [truncate_meter(meter, end) for meter in meters])
    )
    for name in "ABC":
        rows = truncated.predictions[name].judged[BAND_COLUMNS]
        np.testing.assert_allclose(rows, full.predictions[name].judged.loc[rows.index, BAND_COLUMNS], atol=1e-3)
    assert full.incidents
    assert [(incident.meter, incident.raised) for incident in truncated.incidents] == [
        (incident.meter, incident.raised) for incident in full.incidents if incident.raised <= end
    ]


def test_the_second_occurrence_of_a_repeated_hour_does_not_affect_the_first():
    own, peer = (simulate_building(name, "2024-10-28", seed=seed, first="2024-08-01") for seed, name in enumerate("AB"))
    shared = np.random.default_rng(5).normal(0, 0.5, len(own.readings)).cumsum()
    own, peer = (replace(meter, readings=meter.readings + 50 + shared) for meter in (own, peer))
    second_occurrence = pd.Timestamp("2024-10-27 01:00Z")
    modified = replace(peer, readings=peer.readings.mask(peer.readings.index >= second_occurrence, 500))
    before, after = (predict_meter(make_site(own, other), Settings(), "A").judged for other in (peer, modified))
    pd.testing.assert_frame_equal(before[before.index < second_occurrence], after[after.index < second_occurrence])
    assert not before.equals(after)
    assert len(before.tz_convert(TIMEZONE).loc["2024-10-27"]) == 25


def test_the_last_readings_date_does_not_move_last_years_easter_break():
    school = simulate_building(first="2023-12-01", until="2025-04-30")
    school = modify_readings(school, "2024-03-25", "2024-03-28", -40, hours=range(7, 16))
    model_settings = Settings(forest=Forest(trees=4), learn_until=date(2025, 1, 31))
    full, truncated = (
        predict_meter(make_site(meter, calendar=NORWAY), model_settings, "School").judged
        for meter in (school, truncate_meter(school, parse_local_time("2025-03-29")))
    )
    pd.testing.assert_frame_equal(truncated, full.loc[truncated.index], atol=1e-3)
