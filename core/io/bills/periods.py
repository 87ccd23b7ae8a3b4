"""Inferring the period of each bill from one date: the bill's own, a meter reading's, or a month."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..read_options import Alignment

_MONTH_DAYS = 365.25 / 12
_MIN_GAP_RATIO = 1.6
"""A step of this many usual periods may hide a missing bill."""


@dataclass(frozen=True, eq=False)
class Periods:
    """Days since 1970, with exclusive ends."""

    starts: np.ndarray
    ends: np.ndarray
    assumption: str


def infer_periods(days: np.ndarray, quantities: np.ndarray, alignment: Alignment | None, names_months: bool) -> Periods:
    """Return a period for each of the sorted, distinct `days`. `alignment` is the end that they are known to mark."""
    dates = pd.DatetimeIndex(days.astype("datetime64[D]"))
    is_month_start, is_month_end = bool(dates.is_month_start.all()), bool(dates.is_month_end.all())
    marks_start = not names_months and (alignment == "start" or (alignment is None and is_month_start))
    if is_month_start or is_month_end:  # count in months, so that each period is whole months
        bounds = days.astype("datetime64[D]").astype("datetime64[M]").astype(int) + int(names_months or is_month_end)
        spans = _infer_spans(bounds, quantities, 1, marks_start)
        starts, ends = (each.astype("datetime64[M]").astype("datetime64[D]").astype(int) for each in spans)
    else:
        starts, ends = _infer_spans(days, quantities, round(_MONTH_DAYS), marks_start)
    if names_months:
        return Periods(starts, ends, "Each bill was taken to run to the end of the month that it names.")
    marked, neighbour, other = ("start", "to the next", "end") if marks_start else ("end", "from the previous", "start")
    text = f"Each date was read as the {marked} of a bill that runs {neighbour} date"
    return Periods(starts, ends, f'{text}; if dates are {other}s, set the stamps option to "{other}".')


def _infer_spans(
    bounds: np.ndarray, quantities: np.ndarray, default_length: int, marks_start: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the span from each of `bounds` back to the previous one, or with `marks_start` on to the next.

    The outermost span has the usual length. So has a long one whose quantity suggests that a bill is missing.
    """
    if marks_start:
        starts, ends = _infer_spans(-bounds[::-1], quantities[::-1], default_length, False)
        return -ends[::-1], -starts[::-1]
    steps = np.diff(bounds)
    usual = int(np.quantile(steps, 0.5, method="lower")) if len(steps) else default_length
    lengths = np.r_[usual, steps]
    is_long = lengths >= _MIN_GAP_RATIO * usual
    for index in np.flatnonzero(is_long):
        nearby = slice(max(index - 1, 0), index + 2)
        rates = (quantities / lengths)[nearby][~is_long[nearby]]
        if len(rates) and quantities[index] <= rates.mean() * np.sqrt(usual * lengths[index]):
            lengths[index] = usual
    return bounds - lengths, bounds
