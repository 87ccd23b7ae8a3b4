"""`meterwatch read`: print meter files in normalized form."""

import sys
from typing import Annotated, Literal

import typer

from .options import Clock, DateOrder, Decimal, MeterFiles, Stamps, Timezone, Unit, Values


def print_readings(
    files: MeterFiles,
    timezone: Timezone,
    unit: Unit = None,
    stamps: Stamps = None,
    clock: Clock = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    values: Values = None,
    gaps: Annotated[
        Literal["spread", "missing"],
        typer.Option(help="Long gaps in a running total: spread so that the sum is exact, or missing as in `check`."),
    ] = "spread",
) -> None:
    """Print meter files as meter,timestamp,value,unit. A bill's row also has end,cost,estimated."""
    from ..io.meter_csv import write_meter_csv
    from ..io.meter_files import read_meter_files
    from ..io.read_options import ReadOptions

    options = ReadOptions(unit, stamps, clock, date_order, decimal, values, spread_gaps=gaps == "spread")
    result = read_meter_files(files, timezone, options)
    for finding in result.findings:
        typer.echo(finding, err=True)
    write_meter_csv(result.meters.values(), timezone, sys.stdout.buffer, result.bills.values())
