"""Observed and predicted use, summed by meter and local date."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..domain.calendar import DAY_TYPES
from ..models.daily_sums import DailySums

_DTYPES = {
    "meter": "str",
    "date": "datetime64[ms]",
    "observed": "float64",
    "predicted": "float64",
    "coverage": "float32",
    "day_type": "str",
    "is_evaluated": "bool",
}


def build_daily_totals(daily_sums: Mapping[str, DailySums]) -> pd.DataFrame:
    """Return one row for each meter and local date.

    `observed` and `predicted` sum the intervals that have a reading, and are NaN on a day with none. `coverage` is the
    fraction of the day's intervals that they include.
    """
    if not daily_sums:
        return pd.DataFrame(columns=list(_DTYPES)).astype(_DTYPES)
    columns = {name: np.concatenate([each[name] for each in daily_sums.values()]) for name in list(_DTYPES)[1:]}
    meter_codes = np.repeat(np.arange(len(daily_sums)), [len(each["date"]) for each in daily_sums.values()])
    meters = pd.Categorical.from_codes(meter_codes, pd.Index(daily_sums))
    day_types = pd.Categorical.from_codes(columns["day_type"], pd.Index(map(str, DAY_TYPES)))
    return pd.DataFrame({"meter": meters, **columns, "day_type": day_types}, copy=False)
