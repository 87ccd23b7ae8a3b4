"""False flags and catch rates of the bill review, on bills summed from real readings: `python -m benchmarks.bills`.

Each meter gets 23 bills of 25 to 34 days, read during working hours. No bill is labelled, so a flag on an
unmodified one counts as false although the use may really have been abnormal.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from core.analytics.bills.review import CONTINUITY_FLAGS, BillStatus, review_bills
from core.domain.bill import Bill, BilledMeter
from core.domain.calendar import Calendar
from core.domain.meter import Meter
from core.domain.site import Site
from core.domain.time import HOUR

from .detection.datasets import HOLIDAY_CODES, TIMEZONES, load_dataset

FACTORS = (1.25, 1.5, 2, 0.5)
OVERCHARGE_FACTORS = (1.05, 1.1, 1.25)
TRIAL_COUNT = 3
MIN_BILL_COUNT = 15


def sum_bills(readings: pd.Series, timezone: str, generator: np.random.Generator) -> list[Bill]:
    """Return the bills of the periods that have 80% of their readings, scaled to whole periods."""
    offset = int(generator.integers(25))
    days = [date(2018 + i // 12, i % 12 + 1, 1) + timedelta(offset + int(generator.integers(4))) for i in range(24)]
    times = [pd.Timestamp(day, tz=timezone) + HOUR * int(generator.integers(8, 17)) for day in days]
    periods = [(start, end, readings[start : end - HOUR]) for start, end in pairwise(times)]
    return [
        Bill(start.date(), end.date(), float(values.mean() * len(values)))
        for start, end, values in periods
        if values.notna().mean() > 0.8
    ]


def scale_bill(bills: list[Bill], index: int, factor: float) -> list[Bill]:
    return [*bills[:index], replace(bills[index], quantity=bills[index].quantity * factor), *bills[index + 1 :]]


def estimate_bill(bills: list[Bill], index: int, factor: float, is_marked: bool) -> list[Bill]:
    """Replace a bill by an estimate of `factor` times its use, which the next bill corrects."""
    first, second = bills[index : index + 2]
    estimate = replace(first, quantity=first.quantity * factor, is_estimated=is_marked)
    catch_up = replace(second, quantity=second.quantity + first.quantity - estimate.quantity)
    return [*bills[:index], estimate, catch_up, *bills[index + 2 :]]


def find_flagged(site: Site, bills: list[Bill], *statuses: BillStatus) -> np.ndarray:
    """Return a mask of `bills` with one of `statuses`, by default out of line."""
    review = review_bills(replace(site, bills={"meter": BilledMeter("meter", tuple(bills))}))
    review = review[~review["status"].isin(CONTINUITY_FLAGS)]
    is_flagged = review["status"].isin(statuses or (BillStatus.HIGH, BillStatus.LOW)).to_numpy()
    return np.repeat(is_flagged, review["bill_count"])


def run_trials(
    site: Site, meter: Meter, bills: list[Bill], generator: np.random.Generator
) -> Iterator[tuple[str, bool]]:
    metered, no_weather = replace(site, meters={"meter": meter}), replace(site, weather=None)
    yield from (("false flags", each) for each in find_flagged(site, bills))
    yield from (("false flags, no weather", each) for each in find_flagged(no_weather, bills))
    yield from (("false flags, newest bill", find_flagged(site, bills[:count])[-1]) for count in range(13, len(bills)))
    yield from (("false overcharges", each) for each in find_flagged(metered, bills, BillStatus.OVERCHARGE))
    for index in generator.choice(len(bills) - 1, TRIAL_COUNT, replace=False).tolist():
        newest = int(generator.integers(12, len(bills)))
        for factor in FACTORS:
            yield f"caught x{factor}", find_flagged(site, scale_bill(bills, index, factor))[index]
            yield (
                f"caught x{factor}, newest bill",
                find_flagged(site, scale_bill(bills[: newest + 1], newest, factor))[-1],
            )
        yield "caught x1.5, no weather", find_flagged(no_weather, scale_bill(bills, index, 1.5))[index]
        for factor in OVERCHARGE_FACTORS:
            flags = find_flagged(metered, scale_bill(bills, index, factor), BillStatus.OVERCHARGE)
            yield f"overcharge caught x{factor}", flags[index]
        for is_marked in (True, False) if bills[index].end == bills[index + 1].start else ():
            flags = find_flagged(site, estimate_bill(bills, index, float(generator.choice([0.5, 1.5])), is_marked))
            yield f"{'marked' if is_marked else 'unmarked'} estimate flagged", flags[index : index + 2].any()


def measure_dataset(name: str) -> dict[str, str]:
    rows, timezone, generator = load_dataset(name, 2019), TIMEZONES[name], np.random.default_rng(1)
    weather = rows.groupby("timestamp")[["temperature_c"]].mean().tz_convert("UTC").asfreq("h")
    site = Site(name, timezone, {}, weather, calendar=Calendar(*HOLIDAY_CODES[timezone].split("-")))
    outcomes = defaultdict(list)
    for _, readings in (
        rows.pivot(index="timestamp", columns="meter", values="kwh").tz_convert("UTC").asfreq("h").items()
    ):
        if len(bills := sum_bills(readings, timezone, generator)) >= MIN_BILL_COUNT:
            for measure, outcome in run_trials(site, Meter("meter", readings, HOUR), bills, generator):
                outcomes[measure].append(outcome)
    return {measure: f"{np.mean(each):.1%} of {len(each)}" for measure, each in outcomes.items()}


if __name__ == "__main__":
    print(pd.DataFrame({name: measure_dataset(name) for name in ("district", "campus", "gas")}).to_string())
