"""Deriving only a meter's latest readings, so that an import costs no more with a long history.

The rows of a window are derived as all rows would be. That result is used only if it reproduces the stored readings
before the new rows, and if nothing in it depends on statistics of the whole history.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...domain.meter import Meter
from ..channel import DAY_S
from ..readings.resampling import to_epoch_seconds
from .derivation import mask_register_rows
from .source import CODES, GUESSED, Convention, Interpretation, MeterSource, select_latest_rows

_SERIES = "readings", "temperature_c", "gap_use"
_MARGIN_S = 2 * DAY_S
"""More than a row's length and its offset from UTC, so a row affects no reading that is further from its timestamp."""
_CONTEXT_S = 10 * DAY_S
_MIN_HISTORY_S = 60 * DAY_S
"""With less history before a window, new rows can still change what is inferred about the files."""


class WholeHistoryNeededError(Exception):
    """The new rows may change readings before the window, or be read differently with all rows."""


@dataclass(frozen=True)
class Window:
    """Times in UTC seconds. The readings from `start_s` to `context_end_s` must not change."""

    context_end_s: int

    @property
    def start_s(self) -> int:
        return self.context_end_s - _CONTEXT_S

    @property
    def rows_start_s(self) -> int:
        return self.start_s - _MARGIN_S


def select_window(first_reading_s: int, read_until_s: int, first_new_s: int) -> Window | None:
    """Return the window for new rows from the wall time `first_new_s`, or None if the whole history is as short."""
    window = Window(min(first_new_s, read_until_s) - _MARGIN_S)
    return window if window.start_s - first_reading_s >= _MIN_HISTORY_S else None


def verify_source(previous: MeterSource, source: MeterSource) -> MeterSource:
    """Return `source`, with the stored interpretation where no row of the window needs one."""
    old, new = previous.interpretation, source.interpretation
    interpretation = Interpretation(new.stamps or old.stamps, new.values or old.values)
    old_rows = source.rows[: len(previous.rows)]
    if (
        interpretation != old
        or _get_stable_fields(source.convention) != _get_stable_fields(previous.convention)
        or any((old_rows[name] != previous.rows[name]).any() for name in ("stamps", "values"))
    ):
        raise WholeHistoryNeededError
    return replace(source, interpretation=interpretation)


def _get_stable_fields(convention: Convention) -> Convention:
    """Blank the fields that affect only inference and later files. A first layout may adopt the rows of format 1."""
    layout_hash = "any" if convention.layout_hash else ""
    return replace(convention, layout_hash=layout_hash, file_span_s=(), header="", date_order=None, decimal=None)


def verify_meter(window: Window, stored: Meter, derived: Meter | None, source: MeterSource) -> Meter:
    """Return `derived` from the start of `window`, with the series that `stored` has."""
    if derived is None or derived.interval != stored.interval:
        raise WholeHistoryNeededError
    meter = slice_meter(derived, window.start_s)
    times_s, stored_times_s = (to_epoch_seconds(each.readings.index) for each in (meter, stored))
    context = slice(np.searchsorted(stored_times_s, window.context_end_s))
    if not (stored.readings.iloc[context].count() and np.array_equal(times_s[context], stored_times_s[context])):
        raise WholeHistoryNeededError
    blank_series: dict[str, Any] = {
        name: meter.readings * np.nan
        for name in _SERIES
        if getattr(meter, name) is None and getattr(stored, name) is not None
    }
    meter = replace(meter, **blank_series)
    for name in _SERIES:
        old, new = getattr(stored, name), getattr(meter, name)
        if new is not None and (old is None or not _is_close(old.to_numpy()[context], new.to_numpy()[context])):
            raise WholeHistoryNeededError
    if not _has_local_readings(stored, meter, source):
        raise WholeHistoryNeededError
    return meter


def _is_close(old: np.ndarray, new: np.ndarray) -> bool:
    return bool(((np.abs(old - new) <= 1e-12 * np.abs(old)) | (np.isnan(old) & np.isnan(new))).all())


def _has_local_readings(stored: Meter, meter: Meter, source: MeterSource) -> bool:
    """Return whether each reading follows from the rows beside it.

    The interval of mixed rows, the refills of a tank, and a register's faults and gaps are decided from all rows.
    """
    rows, values = source.rows, source.interpretation.values
    is_register = mask_register_rows(rows, values)
    if not is_register.any():
        lengths_s = rows["length_s"][rows["length_basis"] != GUESSED]
        return bool((lengths_s == lengths_s[:1]).all())
    if not is_register.all() or values == "level" or (rows["values"] == CODES["level"]).any():
        return False
    rows = select_latest_rows(rows)
    is_even = (np.diff(rows["time_s"]) <= 1.5 * meter.interval.total_seconds()).all()
    has_gaps = stored.readings.hasnans or meter.readings.hasnans
    return bool(is_even and (np.diff(rows["value"]) >= 0).all() and not has_gaps)


def slice_meter(meter: Meter, start_s: int) -> Meter:
    """Return `meter` with the intervals that begin at `start_s` or later."""
    rows = slice(np.searchsorted(to_epoch_seconds(meter.readings.index), start_s), None)
    series: dict[str, Any] = {
        name: each.iloc[rows] for name, each in vars(meter).items() if isinstance(each, pd.Series)
    }
    return replace(
        meter, **series, register_jumps=tuple(each for each in meter.register_jumps if each.timestamp() >= start_s)
    )
