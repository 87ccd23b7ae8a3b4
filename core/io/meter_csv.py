"""Meters as CSV, in a layout that round-trips through the reader."""

from collections.abc import Iterable
from typing import BinaryIO

import pandas as pd

from ..domain.bill import BilledMeter, tabulate_bills
from ..domain.meter import Meter, MeterLike
from ..domain.time import localize_dates
from .csv_output import to_csv
from .units import UNITS, infer_commodity, infer_role

_READING_COLUMNS = ("meter", "timestamp", "value", "unit")
TEMPLATE_CSV = """meter,timestamp,kwh,temperature_c
Main building,2025-01-31 00:00,41.5,-2.0
Main building,2025-01-31 01:00,40.2,-2.4
Main building,2025-01-31 02:00,40.8,-2.9
Gym,2025-01-31 00:00,6.1,-2.0
Gym,2025-01-31 01:00,5.9,-2.4
Gym,2025-01-31 02:00,6.0,-2.9
"""


BILL_TEMPLATE_CSV = """meter,start,end,usage,unit,cost,estimated
Library electricity,2025-01-06,2025-02-04,4180,kWh,1045.00,no
Library electricity,2025-02-05,2025-03-05,3920,kWh,980.00,yes
Library gas,2025-01-01,2025-01-31,1210,m3,968.00,no
Library gas,2025-02-01,2025-02-28,1040,m3,832.00,no
"""


def write_meter_csv(
    meters: Iterable[Meter], timezone: str, output: BinaryIO, billed_meters: Iterable[BilledMeter] = ()
) -> None:
    """Write `meters` to `output` one after another, in chronological order. A missing reading has no row.

    Then write a row for each bill of `billed_meters`, with further columns that are empty for a reading.

    The columns `commodity` and `role` are added if any meter's name and unit alone would be read back as another.
    """
    meters, billed_meters = list(meters), list(billed_meters)
    all_meters: list[MeterLike] = [*meters, *billed_meters]
    type_columns = ("commodity", "role") if any(map(_needs_type_columns, all_meters)) else ()
    bills = _tabulate_bills(billed_meters, timezone)
    bill_columns = [name for name in bills.columns if name not in (*_READING_COLUMNS, "commodity", "role")]
    columns = [*_READING_COLUMNS, *type_columns, *bill_columns]
    output.write(",".join(columns).encode() + b"\n")
    for meter in meters:
        readings = meter.readings.dropna().tz_convert(timezone)
        values = readings.to_numpy().round(9) + 0.0  # adding 0 turns -0 into 0
        rows = pd.DataFrame({"meter": meter.name, "timestamp": readings.index, "value": values, "unit": meter.unit})
        rows = rows.assign(**{name: getattr(meter, name) for name in type_columns})
        output.write(to_csv(rows.reindex(columns=columns)).partition(b"\n")[2])
    if billed_meters:
        output.write(to_csv(bills[columns]).partition(b"\n")[2])


def _tabulate_bills(meters: list[BilledMeter], timezone: str) -> pd.DataFrame:
    """Return a row for each bill, with `temperature_c` and `inferred_dates` only if some bill needs them."""
    if not meters:
        return pd.DataFrame()
    owners = [meter for meter in meters for _ in meter.bills]
    bills = tabulate_bills(bill for meter in meters for bill in meter.bills)
    table = pd.DataFrame({name: [getattr(meter, name) for meter in owners] for name in ("unit", "commodity", "role")})
    starts, ends = (localize_dates(pd.DatetimeIndex(bills[name]), timezone) for name in ("start", "end"))
    table = table.assign(meter=[meter.name for meter in owners], timestamp=starts, value=bills["quantity"], end=ends)
    table = table.assign(cost=bills["cost"], estimated=bills["is_estimated"])
    if bills["temperature_c"].notna().any():
        table["temperature_c"] = bills["temperature_c"]
    if bills["has_inferred_dates"].any():
        table["inferred_dates"] = bills["has_inferred_dates"]
    return table


def _needs_type_columns(meter: MeterLike) -> bool:
    role = infer_role(meter.name) if meter.commodity == "electricity" else "consumption"
    return (meter.commodity, meter.role) != (infer_commodity(UNITS[meter.unit], meter.name), role)
