"""The layouts, report types and quality codes of NOAA's weather files."""

from typing import Literal

import numpy as np
import pandas as pd

from ...domain.time import HOUR
from ..keywords import normalize_words
from ..readers.tabular.table import Column, Table

NoaaLayout = Literal["LCD", "ISD", "GHCNh"]
"""Local Climatological Data; the Integrated Surface Database ("global hourly"); and its successor, GHCN hourly."""

_GHCN_STATION_PATTERN = r"^(?-i:[A-Z]{2}[A-Z\d]\d{2}[A-Z\d]{6})$"  # country, network and station, as in USW00014739

# Digits 2 and 6 mean suspect, and 3 and 7 erroneous. LCD writes "s" after a suspect value.
_REJECTED_CELL_PATTERN = r"^[-+]\d{4},[2367]$|\d ?s$"
_GHCNH_ACCEPTED_CODES = {"", "0", "1", "4", "5", "9", "A", "C", "I", "M", "P", "R", "U", "Null"}
"""The capitals mark values that a reviewer accepted or edited. Every other letter names a failed check."""
_GHCNH_REJECTED_CODE_BY_SOURCE = {"220|221|222|223|347|348": "5", "345": "1"}
"""In these sources the codes mean "removed" and "issue". In the others they mean "passed"."""


def find_column(table: Table, *headers: str) -> Column | None:
    """Return the first column with one of `headers`, ignoring case and punctuation."""
    keys = set(map(_to_key, headers))
    return next((column for column in table.columns if _to_key(column.header) in keys), None)


def identify_layout(table: Table) -> NoaaLayout | None:
    """Return the layout of `table`, which may have only the columns that were selected for download."""
    if find_column(table, "HourlyDryBulbTemperature"):
        return "LCD"
    if (column := find_column(table, "TMP")) and column.match_rows(r"^[-+]\d{4},\w$").any():
        return "ISD"
    if find_column(table, "temperature_Quality_Code") and find_column(table, "DATE", "Year"):
        return "GHCNh"
    return "GHCNh" if find_column(table, "temperature") and has_ghcn_station(table) else None


def has_ghcn_station(table: Table) -> bool:
    station = find_column(table, "STATION", "Station_ID")
    return station is not None and bool(station.match_rows(_GHCN_STATION_PATTERN).all())


def drop_summary_rows(table: Table) -> Table:
    """Return `table` without the summaries of the day and month, unless it has nothing else."""
    is_summary = _match_report_type(table, "^SO[DM]")
    return table.take(np.flatnonzero(~is_summary)) if is_summary.any() and not is_summary.all() else table


def find_redundant_reports(table: Table, temperatures: pd.Series) -> np.ndarray:
    """Return a mask of the other reports in each hour that has a routine (FM-15) one among the `temperatures`."""
    is_routine = _match_report_type(table, "^FM-?15")
    hours = (pd.DatetimeIndex(temperatures.index) + HOUR / 2).floor("h")
    return np.asarray(~is_routine & hours.isin(hours[is_routine & temperatures.notna().to_numpy()]))


def find_rejected_rows(table: Table, column: Column | None) -> np.ndarray:
    """Return a mask of the rows whose value in `column` failed NOAA's quality control."""
    if column is None:
        return np.zeros(len(table), bool)
    is_rejected = column.match_rows(_REJECTED_CELL_PATTERN)
    if attributes := find_column(table, f"{column.header}_ATTRIBUTES"):
        is_rejected = is_rejected | attributes.match_rows(r"^\w?,[a-z],")  # daily: measurement, quality, source flags
    if identify_layout(table) == "GHCNh" and (quality := find_column(table, "temperature_Quality_Code")):
        codes = pd.Series(quality.to_strings()).str.removesuffix(".0")
        is_rejected = is_rejected | ~codes.isin(_GHCNH_ACCEPTED_CODES).to_numpy()
        if source := find_column(table, "temperature_Source_Code"):
            for sources, code in _GHCNH_REJECTED_CODE_BY_SOURCE.items():
                is_rejected |= source.match_rows(rf"^(?:{sources})\b") & (codes == code).to_numpy()
    return is_rejected


def _match_report_type(table: Table, pattern: str) -> np.ndarray:
    column = find_column(table, "REPORT_TYPE", "temperature_Report_Type")
    return column.match_rows(pattern) if column else np.zeros(len(table), bool)


def _to_key(header: str) -> str:
    return normalize_words(header).replace(" ", "")
