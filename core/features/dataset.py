"""An arbitrary table with a target column, and the settings of its model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ..domain.calendar import DayRange
from ..domain.regressors import get_regressor_spec
from ..domain.settings import Descent, Forest, Windows
from ..domain.time import DAY
from ..errors import MeterwatchError, require
from ..io.read_options import DateOrder, NoMetersError, ReadOptions
from ..io.readers.tabular.number_parsing import to_frame
from ..io.readers.tabular.table import Table
from ..io.readers.tabular.time_columns import parse_wall_times
from .grid import EPOCH_MONDAY

MIN_DAYS = 14
_MAX_DAYS_FROM_MEDIAN = 15 * 366

# A column of the table takes precedence over the derived feature of the same name.
DERIVED_FEATURES = {
    "time_of_day": "The clock time, in hours.",
    "day_of_week": "0 for Monday to 6 for Sunday.",
    "day_of_year": "The season.",
    "month": "A coarser view of the season.",
    "holiday": "1 on the closed dates that you give.",
    "closed_day": "1 on those dates and at weekends.",
}


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    frame: pd.DataFrame
    target: str
    times: pd.Series | None = None
    """Each row's naive wall-clock time."""
    series: str | None = None
    """The column that identifies each row's series."""
    skipped_row_count: int = 0

    @staticmethod
    def from_table(
        table: Table,
        target: str,
        time: str | None = None,
        series: str | None = None,
        date_order: DateOrder | None = None,
    ) -> "Dataset":
        """Validate the columns `target`, `time` and `series` of `table`, and skip the rows with no target."""
        name, frame = table.file_name, to_frame(table).replace("", np.nan)
        for parameter, column in {"target": target, "time": time, "series": series}.items():
            require_columns(name, parameter, filter(None, [column]), list(frame.columns))
        require(target not in (time, series), "target", "a different column from time and series", target)
        values = pd.to_numeric(frame[target], errors="coerce").astype(float)
        if len(text := frame[target][values.isna()].dropna()):
            raise MeterwatchError(f'{name}: target must be numeric, but "{target}" holds "{text.iloc[0]}".', "target")
        is_valid = np.isfinite(values.to_numpy())
        if values[is_valid].nunique() < 2:
            raise MeterwatchError(f'{name}: target "{target}" is constant. Select another column.', "target")
        rows = frame.assign(**{target: values})[is_valid].reset_index(drop=True)
        times = _parse_time_column(table.take(np.flatnonzero(is_valid)), time, date_order) if time else None
        dataset = Dataset(name, rows, target, times, series, len(frame) - len(rows))
        if time and (days := (dataset.end - dataset.start).days) < MIN_DAYS:
            raise MeterwatchError(f"{name} spans {days} days, and needs two weeks. Add {MIN_DAYS - days} more.")
        return dataset

    @property
    def observed(self) -> pd.Series:
        return self.frame[self.target]

    @property
    def can_be_negative(self) -> bool:
        return bool((self.observed < 0).any())

    @property
    def timestamps(self) -> pd.Series:
        """`times`, for callers that require a time column."""
        if self.times is None:
            raise MeterwatchError("This needs a timestamp for each row. Select the table's time column.", "time")
        return self.times

    @property
    def start(self) -> pd.Timestamp:
        return pd.DatetimeIndex(self.timestamps).min().normalize()

    @property
    def end(self) -> pd.Timestamp:
        """The midnight after the last row."""
        return pd.DatetimeIndex(self.timestamps).max().normalize() + DAY

    @property
    def series_names(self) -> pd.Series:
        return self.frame[self.series] if self.series else pd.Series("", self.frame.index)

    @property
    def repeat_numbers(self) -> pd.Series:
        """Each row's index among those with its series and time: 0, unless several series are not told apart."""
        return self.frame.groupby([self.series_names, self.timestamps], dropna=False).cumcount()

    @property
    def available_features(self) -> list[str]:
        names = dict.fromkeys([*self.frame.columns, *(() if self.times is None else DERIVED_FEATURES)])
        return [name for name in names if name != self.target]

    def get_period_offsets(self, period: pd.Timedelta, origin: pd.Timestamp = EPOCH_MONDAY) -> pd.Series:
        """Return each row's time since `origin`, modulo `period`."""
        return pd.Series(pd.TimedeltaIndex(self.timestamps - origin) % period, self.frame.index)

    def truncate(self, end: pd.Timestamp) -> "Dataset":
        mask = self.timestamps < end
        frame, times = self.frame[mask].reset_index(drop=True), self.timestamps[mask].reset_index(drop=True)
        return replace(self, frame=frame, times=times)


@dataclass(frozen=True)
class TableSettings:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012
    features: frozenset[str]
    categories: frozenset[str] = frozenset()
    """Numeric features to treat as categorical. Text columns always are."""
    closed: tuple[DayRange, ...] = ()
    model: str = "forest"
    windows: Windows = field(default_factory=lambda: Windows(input_hours=0))
    """An input window adds lagged means of the target, as the feature `past_readings`."""
    forest: Forest = field(default_factory=Forest)
    descent: Descent = field(default_factory=Descent)

    def __post_init__(self) -> None:
        get_regressor_spec(self.model)
        if not self.features and not self.windows.input_hours:
            raise MeterwatchError("features is empty. Select at least one.", "features")


def require_columns(file_name: str, parameter: str, columns: Iterable[str], available: Collection[str]) -> None:
    """Raise for the first of `columns` that is not in `available`, and suggest the closest match."""
    names = {name.casefold(): name for name in available}
    for name in sorted(set(columns) - set(available)):
        matches = get_close_matches(name.casefold(), names, n=1)
        hint = f'Did you mean "{names[matches[0]]}"?' if matches else f"Select from {', '.join([*available][:40])}."
        if name in DERIVED_FEATURES:
            hint, parameter = "It can be derived from the time column, if that is given.", "time"
        raise MeterwatchError(f'{file_name} has no column "{name}". {hint}', parameter)


def infer_time_column(table: Table) -> str | None:
    """Return the date column with the most distinct values."""
    columns = table.get_named_columns()
    counts = {name: len(column.categories[1]) for name, column in columns.items() if column.cell_type == "date"}
    return max(counts, key=counts.__getitem__, default=None)


def infer_temperature_column(table: Table) -> str | None:
    columns = table.get_named_columns()
    return next((name for name, column in columns.items() if column.is_numeric and "temp" in name.casefold()), None)


def _parse_time_column(table: Table, time: str, date_order: DateOrder | None) -> pd.Series:
    """Parse the column `time` as naive timestamps, combined with a column of clock times if there is one."""
    columns = [each for name, each in table.get_named_columns().items() if name == time or each.cell_type == "clock"]
    try:
        parsed = parse_wall_times(replace(table, columns=columns), ReadOptions(date_order=date_order))
    except NoMetersError as error:
        raise MeterwatchError(f'{table.file_name}: "{time}" holds no dates. Select another column.', "time") from error
    times: pd.Series = pd.to_datetime(pd.Series(parsed.wall_s), unit="s").dt.as_unit("ns")
    if (distance_days := (times - times.median()).abs().dt.days).max() > _MAX_DAYS_FROM_MEDIAN:
        raise table.make_error(int(distance_days.argmax()), "time is over 15 years from the median; check its year.")
    return times
