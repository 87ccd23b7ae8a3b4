"""The rule for readings dated in the future, which imports and the file commands share."""

from dataclasses import replace

import numpy as np

from ...domain.meter import Meter
from ...errors import MeterwatchError
from ...formatting import format_count
from ..channel import DAY_S
from .clock import format_local_time
from .resampling import to_epoch_seconds


def find_future_rows(
    name: str, times_s: np.ndarray, values: np.ndarray, now_s: int, timezone: str
) -> tuple[np.ndarray, str | None]:
    """Return a mask of `times_s` over a day after `now_s`, and a note if any has a value. Raise if only those have."""
    is_future, has_value = times_s > now_s + DAY_S, ~np.isnan(values)
    if not len(future_s := times_s[is_future & has_value]):
        return is_future, None
    first = format_local_time(future_s[0], timezone)
    if not has_value[~is_future].any():
        raise MeterwatchError(f"The readings of {name} begin in the future, on {first}; check the year.")
    return is_future, f"left out {format_count(len(future_s), 'reading')} in the future, from {first}."


def drop_future_readings(meter: Meter, now_s: int, timezone: str) -> tuple[Meter, str | None]:
    """Return `meter` up to its last reading that is not in the future, and the note of `find_future_rows`."""
    if meter.readings.empty or meter.readings.index[-1].timestamp() <= now_s:
        return meter, None
    times_s, values = to_epoch_seconds(meter.readings.index), meter.readings.to_numpy(float)
    is_future, note = find_future_rows(meter.name, times_s, values, now_s, timezone)
    if note is None:
        return meter, None
    end = int(np.flatnonzero(~is_future & ~np.isnan(values))[-1]) + 1
    return replace(
        meter,
        readings=meter.readings.iloc[:end],
        temperature_c=None if meter.temperature_c is None else meter.temperature_c.iloc[:end],
        gap_use=None if meter.gap_use is None else meter.gap_use.iloc[:end],
        register_jumps=tuple(each for each in meter.register_jumps if each <= meter.readings.index[end - 1]),
    ), note
