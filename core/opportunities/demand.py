"""Charges for power rather than energy: short peaks, and supply capacity that is never used."""

import numpy as np
import pandas as pd

from ..domain.opportunity import OpportunityKind as Kind
from .estimate import Estimate, Evidence
from .hourly import HourlyLoad

PEAK_DAY_COUNTS = (1, 2, 4)
"""The days of a month on which demand must be moved, for the lower bound, the estimate and the upper bound."""
MIN_PEAK_FRACTION = 0.03
CAPACITY_MARGINS = (0.35, 0.2, 0.1)
"""Above the highest demand, in the same order. They cover the power factor and peaks within one reading."""
MIN_CAPACITY_DAYS = 330
"""With fewer, the season of the highest demand may be missing."""
_MIN_MONTH_DAYS, _MIN_MONTH_COUNT = 20, 3


def estimate_peak_demand(load: HourlyLoad, is_ordinary: np.ndarray) -> Estimate | None:
    """Estimate each month's peak above its third-highest day, among the days that are `is_ordinary`."""
    days = load.is_counted & is_ordinary
    peaks, months = load.daily_peaks[days], load.dates.to_numpy()[days].astype("datetime64[M]")
    ranked = {month: np.sort(peaks[months == month])[::-1] for month in np.unique(months)}
    ranked = {month: each[[0, *PEAK_DAY_COUNTS]] for month, each in ranked.items() if len(each) >= _MIN_MONTH_DAYS}
    if len(ranked) < _MIN_MONTH_COUNT:
        return None
    levels = np.maximum(list(ranked.values()), 0)
    lower, demand_kw, upper = (levels[:, :1] - levels[:, 1:]).mean(0)
    if demand_kw <= MIN_PEAK_FRACTION * levels[:, 0].mean():
        return None
    labels = "The month's peak", "Its third-highest day"
    evidence = Evidence("month", pd.DatetimeIndex(list(ranked)), levels[:, 0], levels[:, 2], *labels)
    ratios = lower / demand_kw, upper / demand_kw
    return Estimate(Kind.PEAK_DEMAND, np.zeros(load.rates.shape), *ratios, evidence, {"rate": demand_kw}, demand_kw)


def estimate_unused_capacity(load: HourlyLoad, capacity_kw: float | None) -> Estimate | None:
    """Estimate the part of `capacity_kw` that is above the highest demand of the whole history, with a margin."""
    if not capacity_kw or load.is_counted.sum() < MIN_CAPACITY_DAYS:
        return None
    peaks = pd.Series(load.daily_peaks, load.dates).resample("MS").max()
    lower, demand_kw, upper = np.maximum(capacity_kw - max(peaks.max(), 0) * (1 + np.array(CAPACITY_MARGINS)), 0)
    if demand_kw <= MIN_PEAK_FRACTION * capacity_kw:
        return None
    capacity, needed = (np.full(len(peaks), each) for each in (capacity_kw, capacity_kw - demand_kw))
    labels = "Supply capacity", "Enough, with a margin"
    x = pd.DatetimeIndex(peaks.index)
    evidence = Evidence(
        "date", x, capacity, needed, *labels, comparison=peaks.to_numpy(), comparison_label="The month's peak"
    )
    facts = {"observed": peaks.max(), "reference": capacity_kw}
    ratios = lower / demand_kw, upper / demand_kw
    return Estimate(Kind.UNUSED_CAPACITY, np.zeros(load.rates.shape), *ratios, evidence, facts, demand_kw)
