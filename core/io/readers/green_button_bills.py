"""The billing periods of Green Button XML, as a channel of bills."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..channel import DAY_S, HOUR_S, Billing, Channel, WallTimes
from ..readings.clock import get_utc_offsets
from .tabular.bill_dates import MIN_BILL_DAYS


def has_billing_periods(readings: pd.DataFrame) -> bool:
    """Return whether `readings` are weeks long or, if they are instants, weeks apart."""
    length_s = readings["length_s"].median() or readings["start_s"].drop_duplicates().sort_values().diff().median()
    return bool(length_s >= MIN_BILL_DAYS * DAY_S)


def to_bill_channel(channel: Channel, readings: pd.DataFrame, timezone: str) -> Channel:
    """Return `channel`, whose rows are `readings`, with dates for its instants and with its costs."""
    start_s, length_s = readings["start_s"].to_numpy(), readings["length_s"].to_numpy()
    # Some utilities write a date as its midnight in UTC. Other instants belong to the nearest local midnight.
    is_utc_date = ((start_s + HOUR_S) % DAY_S <= 2 * HOUR_S).all()
    starts, ends = (
        (each + (0 if is_utc_date else get_utc_offsets(each, timezone)) + DAY_S // 2) // DAY_S * DAY_S
        for each in (start_s, start_s + length_s)
    )
    times = WallTimes(starts, None, np.maximum(ends - starts, DAY_S) if length_s.all() else None)
    time_axis = replace(channel.time_axis, wall_times=times)
    return replace(channel, time_axis=time_axis, billing=Billing(readings["cost"].to_numpy()), descriptions=("",))
