"""Inject each habit into 2018 and 2019 of each data set, and measure the rise in the avoidable total.

python -m benchmarks.opportunities.score [--incidents] [--match TEXT]... [--sets NAME...]
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from core import api
from core.opportunities.meter import MAX_USE_FRACTION

from ..detection.datasets import DATA_DIRECTORY, HEATING_DATASETS, HOLIDAY_CODES, TIMEZONES
from .habits import HABITS, Hours

YEAR = 2019
KINDS = {"closed days": ["weekends", "holidays", "heating on closed days"], "warm weather": ["heating in warm weather"]}
"""The right kinds of each habit that is not named like one."""


def load_site(name: str) -> api.Site:
    timezone = TIMEZONES[name]
    site, _ = api.read_site(DATA_DIRECTORY / name / "readings.csv.gz", timezone, holidays=HOLIDAY_CODES[timezone])
    end = pd.Timestamp(f"{YEAR}-12-31 23:00", tz=timezone).tz_convert("UTC")
    meters = {
        name: replace(meter, readings=meter.readings[:end], temperature_c=meter.temperature_c[:end])
        for name, meter in site.meters.items()
    }
    return replace(site, meters=meters)


def describe_hours(site: api.Site, meter: api.Meter) -> Hours:
    local = meter.readings.index.tz_convert(site.timezone).tz_localize(None)
    day = (local.normalize() - local[0].normalize()).days.to_numpy()
    is_closed = (site.calendar.get_days(local[0].date(), local[-1].date())["day_type"] == "closed").to_numpy()[day]
    load, temperature = meter.readings.to_numpy(), meter.temperature_c.to_numpy()
    return Hours(load, local, local.hour.to_numpy(), day, is_closed, temperature, np.nanmean(load))


def sum_last_year(site: api.Site) -> pd.Series:
    start = pd.Timestamp(f"{YEAR}-01-01", tz=site.timezone)
    return pd.Series({name: meter.readings[start:].sum() for name, meter in site.meters.items()})


def tabulate_avoidable(site: api.Site, has_incidents: bool) -> pd.DataFrame:
    """Return the avoidable quantity by meter (rows) and kind (columns)."""
    table = api.opportunities_table(api.find_opportunities(site, None if has_incidents else []))
    table = table.pivot(index="meter", columns="kind", values="avoidable")
    return table.reindex(index=list(site.meters), columns=[*map(str, api.OpportunityKind)]).fillna(0)


def score_dataset(name: str, has_incidents: bool, patterns: list[str]) -> dict[tuple[str, str], str]:
    """Return the median meter's rise over the injection, as "in total / under the right kind", for each shape."""
    site, start = load_site(name), time.process_time()
    before, use = tabulate_avoidable(site, has_incidents), sum_last_year(site)
    milliseconds, fractions = 1000 * (time.process_time() - start) / len(use), before.sum(axis=1) / use
    capped_count = (fractions > MAX_USE_FRACTION - 0.005).sum()
    summary = f"median {fractions.median():.0%} of use, max {fractions.max():.0%}, {capped_count} at the cap"
    print(f"{name}: {summary}; {milliseconds:.0f} ms a meter")
    hours, scores = {name: describe_hours(site, meter) for name, meter in site.meters.items()}, {}
    for (habit, shape), inject in HABITS.items():
        if habit == "warm weather" and name not in HEATING_DATASETS:
            continue
        if not any(pattern in f"{habit} {shape}" for pattern in patterns):
            continue
        meters = {
            name: replace(meter, readings=meter.readings + np.nan_to_num(inject(hours[name])))
            for name, meter in site.meters.items()
        }
        injected = replace(site, meters=meters)
        rises = (tabulate_avoidable(injected, has_incidents) - before).div(sum_last_year(injected) - use, axis=0)
        total, right = rises.sum(axis=1).median(), rises[KINDS.get(habit, [habit])].sum(axis=1).median()
        scores[habit, shape] = f"{total:.2f} / {right:.2f}"
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", action="store_true", help="Detect incidents too, as the command does. Slow.")
    parser.add_argument("--match", action="append", help="Only the habits and shapes that contain this text.")
    parser.add_argument("--sets", nargs="+", default=list(TIMEZONES), choices=list(TIMEZONES))
    arguments = parser.parse_args()
    results = {name: score_dataset(name, arguments.incidents, arguments.match or [""]) for name in arguments.sets}
    print(pd.DataFrame(results).to_string(na_rep=""))
