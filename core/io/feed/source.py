"""The rows that a meter has received, and the convention by which they are read."""

from dataclasses import dataclass

import numpy as np

from ...domain.meter import Commodity, Meter, Role
from ..read_options import Alignment, Clock, DateOrder, DecimalMark, ValueType
from ..readings.resampling import to_epoch_seconds

BY_CONVENTION = 0
CODES = {None: BY_CONVENTION, "start": 1, "end": 2, "interval": 1, "register": 2, "level": 3}
"""For the fields `stamps` and `values` of a row."""
MEASURED, EXTRAPOLATED, GUESSED = range(3)
"""For `length_basis`. A length is extrapolated at a gap or an end of the file, and guessed in a very short file."""
ROW = np.dtype(
    [
        ("time_s", "i8"),  # the timestamp as written, in UTC
        ("value", "f8"),  # in the base unit, or that per hour if `is_rate`
        ("temperature_c", "f8"),
        ("offset_s", "i4"),  # from `time_s` to the wall time in the file
        ("length_s", "i4"),  # 86,400 for every local day
        ("import_id", "i4"),  # 0 for readings stored by format 1
        ("stamps", "i1"),
        ("values", "i1"),
        ("is_rate", "?"),
        ("length_basis", "i1"),
    ]
)


@dataclass(frozen=True)
class Convention:
    """How one meter's files are read where they do not say. A field that is None is inferred."""

    base_unit: str
    commodity: Commodity
    role: Role = "consumption"
    unit: str | None = None
    stamps: Alignment | None = None
    values: ValueType | None = None
    clock: Clock | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    layout_hash: str = ""
    """Of the last file that was read by this convention. Empty if there was none."""
    stated_stamps: Alignment | None = None
    """What that layout states. A time of 24:00 in one file is evidence for the files that have none."""
    format_1_stamps: Alignment | None = None
    """The alignment with which format 1 read the rows that it stored, if their files did not state one."""
    header: str = ""
    """The column's header, which may suggest a register."""
    is_export: bool = False
    has_register_peer: bool = False
    """Whether another channel of the file is a register. A constant register is recognizable only by that."""
    has_offsets: bool = False
    file_span_s: tuple[int, ...] = ()
    """The first and last wall time of any meter in the files."""


@dataclass(frozen=True)
class Interpretation:
    """What the convention and the evidence made of the rows. A field is None if no row needed it."""

    stamps: Alignment | None = None
    values: ValueType | None = None


@dataclass(frozen=True, eq=False)
class MeterSource:
    convention: Convention
    rows: np.ndarray
    """Of type `ROW`, in order of import. A correction is appended, so an undo only removes the rows of its import."""
    interpretation: Interpretation = Interpretation()


def make_rows(time_s: np.ndarray, value: np.ndarray, temperature_c: np.ndarray | None, **fields: object) -> np.ndarray:
    rows = np.zeros(len(time_s), ROW)
    temperature = np.nan if temperature_c is None else temperature_c
    for name, column in {"time_s": time_s, "value": value, "temperature_c": temperature, **fields}.items():
        rows[name] = column
    return rows


def convert_to_source(meter: Meter) -> MeterSource:
    """Return the readings of `meter` as rows that no convention affects."""
    rows = make_rows(
        to_epoch_seconds(meter.readings.index),
        meter.readings.to_numpy(float),
        None if meter.temperature_c is None else meter.temperature_c.to_numpy(float),
        length_s=meter.interval.total_seconds(),
        stamps=CODES["start"],
        values=CODES["interval"],
    )
    return MeterSource(Convention(meter.unit, meter.commodity, meter.role), rows)


def apply_format_1_stamps(source: MeterSource) -> np.ndarray:
    """Return the rows, with those that format 1 stored back at the times that their files wrote."""
    if (stamps := source.convention.format_1_stamps) is None:
        return source.rows
    rows, is_old = source.rows.copy(), source.rows["import_id"] == 0
    rows["stamps"][is_old] = BY_CONVENTION
    rows["time_s"] += rows["length_s"] * is_old * (stamps == "end")
    return rows


def select_latest_rows(rows: np.ndarray) -> np.ndarray:
    """Return one row for each timestamp, in order: the last that has a value, or else the last."""
    if (np.diff(rows["time_s"]) > 0).all():
        return rows
    order = np.lexsort((~np.isnan(rows["value"]), rows["time_s"]))
    latest = rows[order[np.append(np.diff(rows["time_s"][order]) != 0, True)]]
    # A correction without a temperature keeps the earlier one.
    known = rows[~np.isnan(rows["temperature_c"])]
    latest["temperature_c"][np.searchsorted(latest["time_s"], known["time_s"])] = known["temperature_c"]
    return np.asarray(latest)
