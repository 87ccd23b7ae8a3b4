"""Durations and time zones."""

from datetime import date, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ..errors import require

HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)
WEEK = pd.Timedelta(weeks=1)
YEAR = pd.Timedelta(days=365)


def get_local_midnight(day: date, timezone: str | tzinfo | None) -> pd.Timestamp:
    """Return the first instant of the local date `day`, in UTC."""
    return pd.Timestamp(day).tz_localize(timezone, ambiguous=True, nonexistent="shift_forward").tz_convert("UTC")


def localize_dates(dates: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    return dates.tz_localize(timezone, ambiguous=np.ones(len(dates), bool), nonexistent="shift_forward")


def to_wall_clock(index: pd.Index, timezone: str) -> pd.DatetimeIndex:
    """Return the timezone-aware `index` as naive local timestamps."""
    return pd.DatetimeIndex(index).tz_convert(timezone).tz_localize(None)


def require_timezone(timezone: str) -> None:
    try:
        ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        require(False, "timezone", "an IANA time zone such as Europe/Oslo or America/Chicago", timezone)
