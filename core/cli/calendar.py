"""`meterwatch calendar`: the day type of every date."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import MeterwatchError, require_choice
from .options import Clock, Closed, DateOrder, Decimal, Half, Holidays, Stamps, Timezone, Unit, Values


def print_calendar(
    timezone: Timezone,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE.ics]...", help="School calendars.")] = None,
    holds: Annotated[
        Literal["everything", "closures", "half-days"] | None,
        typer.Option(help="What the calendar files hold. By default this is inferred from their titles."),
    ] = None,
    infer: Annotated[
        list[Path] | None, typer.Option(metavar="READINGS", help="Propose closed and half days from these readings.")
    ] = None,
    meter: Annotated[str | None, typer.Option(metavar="NAME", help="Infer from this meter, not from all.")] = None,
    holidays: Holidays = None,
    closed: Closed = None,
    half: Half = None,
    dates: Annotated[
        str | None, typer.Option(metavar="DATE..DATE", help="The dates to print. By default, those of the files.")
    ] = None,
    unit: Unit = None,
    stamps: Stamps = None,
    clock: Clock = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    values: Values = None,
) -> None:
    """Print date,day_type,reason for every date, from calendar files or from readings."""
    from ..analytics.day_types import add_inferred_ranges, get_date_span, infer_day_ranges
    from ..domain.calendar import Calendar
    from ..io.calendars.build import build_calendar, parse_day_ranges
    from ..io.calendars.school import build_school_calendar, read_calendar_file
    from ..io.csv_output import to_csv
    from ..io.meter_files import read_meter_files
    from ..io.read_options import ReadOptions

    requested_spans = [(each.first, each.last) for each in parse_day_ranges([dates or ""], "open", "dates")]
    if not (files or infer or requested_spans):
        raise MeterwatchError("Give a calendar file, or readings after --infer, or the dates to print after --dates.")
    calendar, file_spans = Calendar(), []
    if files:
        calendar_files = [read_calendar_file(file, timezone, holds) for file in files]
        for calendar_file in calendar_files:
            typer.echo(f"{calendar_file.name}: {calendar_file.format_summary()}", err=True)
        school = build_school_calendar(calendar_files)
        calendar, file_spans = school.merge_into(calendar), [school.span]
    calendar = build_calendar(timezone, holidays, closed=closed or (), half=half or (), base=calendar)
    if infer:
        options = ReadOptions(unit, stamps, clock, date_order, decimal, values, unit_needed=False)
        result = read_meter_files(infer, timezone, options)
        for finding in result.findings:
            typer.echo(finding, err=True)
        if not result.meters:
            raise MeterwatchError("Bills do not show which days are closed; give daily or finer readings.", "infer")
        if meter:
            require_choice("meter", meter, result.meters)
        meters = [result.meters[meter]] if meter else list(result.meters.values())
        calendar = add_inferred_ranges(calendar, infer_day_ranges(meters, timezone, calendar))
        file_spans.append(get_date_span(meters, timezone))
    first_dates, last_dates = zip(*(requested_spans or file_spans), strict=True)
    days = calendar.get_days(min(first_dates), max(last_dates))[["day_type", "reason"]].reset_index()
    sys.stdout.buffer.write(to_csv(days.assign(date=days["date"].dt.strftime("%Y-%m-%d"))))
