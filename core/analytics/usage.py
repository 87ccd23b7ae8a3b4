"""One meter's readings in local time, with day types and costs: the input of the other per-meter figures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..domain.meter import OUTPUT_ROLES, Meter
from ..domain.plausibility import get_plausible_readings
from ..domain.pricing import price_quantities
from ..domain.site import Site
from ..domain.time import DAY, HOUR, WEEK, YEAR, localize_dates
from ..formatting import format_rate_unit

HOURS_PER_YEAR = YEAR / HOUR
FIFTY_TWO_WEEKS = 52 * WEEK  # the lag of a year that preserves the weekday
FULL_COVERAGE = 0.95  # above this fraction of readings, a daily total is treated as complete
_MIN_COMPLETE_DAY_HOURS = 20


@dataclass(frozen=True, eq=False)
class Usage:
    """`rows` has one row for each plausible reading, indexed in the site's time zone, with the columns:

    - `date`, a naive midnight, and `hour`, the decimal clock time at which the reading starts;
    - `duration_hours`, `quantity`, and `rate`, the quantity per hour;
    - `cost`, NaN without a tariff;
    - `day_type`, from the meter's calendar.
    """

    site: Site
    meter: Meter
    rows: pd.DataFrame

    @property
    def rate_unit(self) -> str:
        return format_rate_unit(self.meter.unit)

    @property
    def is_output(self) -> bool:
        """Whether the meter measures generation or export, to which baseload and waste do not apply."""
        return self.meter.role in OUTPUT_ROLES

    @property
    def has_intraday_resolution(self) -> bool:
        return self.meter.interval <= 6 * HOUR

    @property
    def last_year(self) -> pd.DataFrame:
        is_recent: pd.Series = self.rows["date"] > self.rows["date"].max() - YEAR
        return self.rows[is_recent]

    def sum_complete_days(self) -> pd.DataFrame:
        """Return `quantity` and `cost` by date. A short gap is filled at the day's mean; a longer one drops the day."""
        days = self.rows.groupby("date")[["duration_hours", "quantity", "cost"]].sum(min_count=1)
        days = days[days["duration_hours"] >= _MIN_COMPLETE_DAY_HOURS]
        day_lengths = _compute_day_lengths(pd.DatetimeIndex(days.index), self.site.timezone)
        return days[["quantity", "cost"]].mul(day_lengths / days["duration_hours"], axis="index")


def compute_usage(site: Site, meter_name: str) -> Usage:
    meter = site.meters[meter_name]
    readings = get_plausible_readings(meter).dropna().tz_convert(site.timezone)
    timestamps = pd.DatetimeIndex(readings.index)
    dates = timestamps.tz_localize(None).normalize()
    duration_hours = _compute_day_lengths(dates, site.timezone) if meter.interval == DAY else meter.interval / HOUR
    rows = pd.DataFrame({"date": dates, "hour": timestamps.hour + timestamps.minute / 60}, timestamps).assign(
        duration_hours=duration_hours,
        quantity=readings,
        rate=readings / duration_hours,
        cost=price_quantities(site, meter, readings, meter.interval)["cost"].to_numpy(),
        day_type="",
    )
    if len(rows):
        days = site.get_calendar(meter_name).get_days(dates[0].date(), dates[-1].date())
        rows["day_type"] = days["day_type"].reindex(dates).to_numpy()
    return Usage(site, meter, rows)


def _compute_day_lengths(dates: pd.DatetimeIndex, timezone: str) -> np.ndarray:
    """Return the hours in each of `dates`: 24, or 23 or 25 at a clock change."""
    return np.asarray((localize_dates(dates + DAY, timezone) - localize_dates(dates, timezone)) / HOUR)
