"""Every choice changes the prediction, or is reported as unavailable with a reason."""

from dataclasses import fields, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar, DayRange
from core.domain.settings import FEATURES, Descent, Forest, Settings, Windows
from core.models.availability import find_unavailable_choices
from core.models.predict import predict_meter
from tests.support.buildings import make_site, simulate_building

PRESETS = ["recommended", "classic"]
OTHER_VALUES = {
    "windows": {"input_hours": 48, "gap_hours": 48, "output_hours": 48},
    "forest": {"trees": 8, "max_depth": 1, "min_leaf_rows": 9, "features_per_split": 0.3, "seed": 1},
    "descent": {"learning_rate": 0.001, "iterations": 3},
}
CALENDAR_CHANGES = {
    "holidays": DayRange(date(2024, 2, 5), date(2024, 2, 7), "closed"),
    "half_days": DayRange(date(2024, 2, 12), date(2024, 2, 14), "half"),
}


def make_meters(interval="4h"):
    """Return two meters whose errors are correlated."""
    meters = [
        simulate_building(name, seed=seed, interval=interval, until="2024-03-17") for seed, name in enumerate("AB")
    ]
    shared = np.random.default_rng(5).normal(0, 2, len(meters[0].readings)).cumsum()
    return [replace(meter, readings=meter.readings + shared) for meter in meters]


def make_settings(preset, **changes):
    defaults = {"features": set(FEATURES), "windows": Windows(72), "forest": Forest(4, min_leaf_rows=2)}
    return Settings.of(preset, learn_until=date(2024, 3, 3), **defaults | changes)


def predict_frame(site, settings):
    return predict_meter(site, settings, "A").frame


def iterate_changes(site, settings):
    """Yield each choice's name, with the site and the settings after changing it alone."""
    for name in FEATURES:
        yield name, site, replace(settings, features=settings.features ^ {name})
    for group, values in OTHER_VALUES.items():
        assert set(values) == {each.name for each in fields(getattr(settings, group))}
        for name, value in values.items():
            yield name, site, replace(settings, **{group: replace(getattr(settings, group), **{name: value})})
    for name, days in CALENDAR_CHANGES.items():
        yield name, replace(site, calendar=Calendar(ranges=(*site.calendar.ranges, days))), settings
    yield "past_resolution_minutes", site, replace(settings, past_resolution_minutes=720)
    yield "learn_from", site, replace(settings, learn_from=date(2024, 1, 5))
    for model in {"forest", "extra_trees", "gradient_boosting", "linear"} - {settings.model}:
        yield model, site, replace(settings, model=model)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("case", ["all features", "few features, linear", "daily, alone"])
def test_each_choice_changes_the_prediction_or_has_a_reason(preset, case):
    half_days = Calendar(ranges=(DayRange(date(2024, 1, 22), date(2024, 1, 24), "half"),))
    site, settings = {
        "all features": (make_site(*make_meters(), calendar=half_days), make_settings(preset)),
        "few features, linear": (
            make_site(make_meters()[0]),
            make_settings(preset, features={"day_of_week", "temperature"}, model="linear"),
        ),
        "daily, alone": (make_site(replace(make_meters("D")[0], temperature_c=None)), make_settings(preset)),
    }[case]
    reasons, expected = find_unavailable_choices(site, settings, "A"), predict_frame(site, settings)["predicted"]
    is_inert = {
        name: predict_frame(*arguments)["predicted"].equals(expected)
        for name, *arguments in iterate_changes(site, settings)
    }
    assert {name for name in is_inert if is_inert[name]} - set(reasons) == set()
    # The gap also delays refits, and a half day is also a day that is known to be open.
    indirect = {*OTHER_VALUES["windows"], "half_days"}
    assert {name for name in reasons if not is_inert[name]} - indirect == set()
    if case == "all features":
        unavailable = {"other_meters", "time_of_day"} if preset == "classic" else set()
        assert set(reasons) == unavailable | {each.name for each in fields(Descent)}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("model", ["forest", "extra_trees", "gradient_boosting", "linear"])
def test_constant_features_change_nothing(preset, model):
    meter = make_meters()[0]
    site = make_site(replace(meter, temperature_c=meter.temperature_c * 0 + 12.3))
    settings = make_settings(preset, model=model, forest=Forest(4, features_per_split=0.5))
    without = replace(settings, features=settings.features - {"half_day", "temperature"})
    pd.testing.assert_frame_equal(predict_frame(site, settings), predict_frame(site, without), check_exact=True)
    assert {"half_day", "temperature"} <= set(find_unavailable_choices(site, settings, "A"))


def test_classic_cannot_learn_from_a_half_day_after_training():
    site = make_site(make_meters()[0])
    late = replace(site, calendar=Calendar(ranges=(DayRange(date(2024, 3, 12), date(2024, 3, 12), "half"),)))
    settings = make_settings("classic")
    assert predict_frame(late, settings)["predicted"].equals(predict_frame(site, settings)["predicted"])
    assert "no half day" in find_unavailable_choices(late, settings, "A")["half_day"]


def test_meters_within_each_other_at_any_depth_are_not_peers():
    first, second = make_meters()
    site = make_site(first, second, replace(second, name="C"))
    settings = make_settings("recommended")
    assert "other_meters" not in find_unavailable_choices(site, settings, "A")
    site = site.with_meter_config("B", main_meter="A").with_meter_config("C", main_meter="B")
    for name in "ABC":
        assert "share its faults" in find_unavailable_choices(site, settings, name)["other_meters"]
        frame = predict_meter(site, settings, name).frame
        assert frame["predicted"].equals(frame["prediction_without_peers"].clip(lower=0))
