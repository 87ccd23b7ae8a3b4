"""Sites and predictions for the classifier's training and evaluation: a data set, its injected faults and a variant."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from core.domain.calendar import Calendar, DayRange
from core.domain.meter import Meter
from core.domain.settings import Settings
from core.domain.site import Site
from core.models.predict import predict_meters

from .datasets import HEATING_DATASETS, HOLIDAY_CODES, TIMEZONES, load_dataset
from .faults import RECIPES, inject_faults
from .other_faults import OTHER_RECIPES
from .random_faults import inject_random_fault

FOLD_COUNT = 5
SWAP_OFFSET = timedelta(weeks=104)
RECIPE_SETS = {
    "named": RECIPES,
    "other": OTHER_RECIPES,
    "mixed": RECIPES + [inject_random_fault] * 2,
    "random": [inject_random_fault] * 10,
}


@dataclass(frozen=True)
class Scenario:
    dataset: str
    recipes: str | None = None
    seed: int = 0
    variant: str = ""
    """`alone` has no peers, `bare` no weather either, and `short` three months of training. `shared` gives every meter
    the same faults. `15min`, `4h` and `D` change the interval."""
    year: int = 2019
    """2018 is evaluated after training on 2019, moved back by two years. That doubles the normal readings."""


def get_fold(site: Site, meter: str) -> int:
    return sorted(site.meters).index(meter) % FOLD_COUNT


def predict_scenario(scenario: Scenario):
    """Return the site, its predictions, its faults, and each meter's injected changes."""
    clean = readings = _load_readings(scenario.dataset, scenario.year)
    faults = None
    if scenario.recipes:
        groups = [rows for _, rows in clean.groupby("meter")] if scenario.variant == "shared" else [clean]
        recipes, is_heating = RECIPE_SETS[scenario.recipes], scenario.dataset in HEATING_DATASETS
        results = [inject_faults(rows, scenario.year, scenario.seed, recipes, is_heating) for rows in groups]
        readings, faults = (pd.concat(frames, ignore_index=True) for frames in zip(*results, strict=True))
    site, clean_site = (_build_site(scenario, each) for each in (readings, clean))
    changes = {name: meter.readings - clean_site.meters[name].readings for name, meter in site.meters.items()}
    return site, predict_meters(site, site.settings)[0], faults, changes


@cache
def _load_readings(dataset: str, year: int) -> pd.DataFrame:
    if year != 2018:
        return load_dataset(dataset, year)
    index = pd.date_range("2017-01-03", "2018-12-31 23:00", freq="h", tz=TIMEZONES[dataset])
    wall_clock = index.tz_localize(None)
    sources = wall_clock.where(wall_clock.year == 2018, wall_clock + SWAP_OFFSET)
    meters = []
    for name, rows in load_dataset(dataset, 2019).groupby("meter"):
        rows = rows.set_index(rows["timestamp"].dt.tz_localize(None))
        meters.append(rows[~rows.index.duplicated()].reindex(sources).assign(meter=name, timestamp=index))
    return pd.concat(meters, ignore_index=True)


def _build_site(scenario: Scenario, readings: pd.DataFrame) -> Site:
    timezone, variant = TIMEZONES[scenario.dataset], scenario.variant
    commodity = scenario.dataset if scenario.dataset in HEATING_DATASETS else "electricity"
    interval = {"15min": "15min", "4h": "4h", "D": "1D"}.get(variant, "1h")
    meters = {}
    for name, rows in readings.groupby("meter"):
        frame = _resample(rows.set_index("timestamp")[["kwh", "temperature_c"]], interval).tz_convert("UTC")
        temperature = None if variant == "bare" else frame["temperature_c"]
        meters[name] = Meter(name, frame["kwh"], pd.Timedelta(interval), "kWh", commodity, temperature)
    calendar = Calendar(*HOLIDAY_CODES[timezone].split("-"))
    if scenario.year == 2018:
        days = calendar.get_days(date(2018, 1, 1), date(2019, 12, 31)).query("reason not in ('Weekend', 'Weekday')")
        moved = {(day - SWAP_OFFSET * (day.year == 2019)).date(): reason for day, reason in days["reason"].items()}
        calendar = Calendar(ranges=tuple(DayRange(day, day, "closed", reason) for day, reason in moved.items()))
    settings = Settings(
        features=Settings().features - ({"other_meters"} if variant in ("alone", "bare") else set()),
        learn_from=date(scenario.year - 1, 10, 1) if variant == "short" else None,
        learn_until=date(scenario.year - 1, 12, 31),
    )
    return Site(scenario.dataset, timezone, meters, calendar=calendar, settings=settings)


def _resample(hourly: pd.DataFrame, interval: str) -> pd.DataFrame:
    """Sum `hourly` to `interval`, or split each hour into four random parts of about equal size."""
    if interval == "1h":
        return hourly
    if interval == "15min":
        quarters = hourly.reindex(
            pd.date_range(hourly.index[0], periods=4 * len(hourly), freq=interval), method="ffill"
        )
        return quarters.assign(kwh=quarters["kwh"] * np.random.default_rng(0).dirichlet([60] * 4, len(hourly)).ravel())
    groups = hourly.resample(interval)
    totals = groups["kwh"].sum().where(groups["kwh"].count() == groups.size())
    return pd.DataFrame({"kwh": totals, "temperature_c": groups["temperature_c"].mean()})
