"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _make_option(flag: str, help_text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=help_text, metavar=metavar, case_sensitive=False)


MeterFiles = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Meter files, which are merged.")]
Timezone = Annotated[str, _make_option("--timezone", "The site's time zone, such as Europe/Oslo.", "ZONE")]
Holidays = Annotated[str | None, _make_option("--holidays", "Public holidays, such as NO, GB-ENG or US-MA.", "CC")]
Closed = Annotated[list[str] | None, _make_option("--closed", "Closed days, which count as holidays.", "DATE[..DATE]")]
Half = Annotated[list[str] | None, _make_option("--half", "Half days.", "DATE[..DATE]")]
Calendars = Annotated[list[Path] | None, _make_option("--calendar", "A school calendar.", "FILE.ics")]
Weather = Annotated[Path | None, _make_option("--weather", "Outdoor temperature.", "FILE")]
MainMeter = Annotated[str | None, _make_option("--main", "A meter that includes the others.", "NAME")]
SubMeters = Annotated[list[str] | None, _make_option("--sub", "Its sub-meters, if not all others.", "NAME")]
SettingsFile = Annotated[
    Path | None, _make_option("--settings", "A settings file, for its calendar and prices.", "FILE")
]
Commodities = Annotated[
    list[str] | None,
    _make_option("--commodity", "electricity, gas, heat, water or count, for all meters or NAME.", "[NAME=]COMMODITY"),
]
Generation = Annotated[
    list[str] | None, _make_option("--generation", "A meter of generation, such as solar. * is a wildcard.", "NAME")
]
Scheduler = Annotated[
    str | None, _make_option("--scheduler", "The scheduler of a Dask cluster that does the work.", "tcp://HOST:PORT")
]
SiteName = Annotated[str, _make_option("--site", "The site's name.", "NAME")]
WorkspaceDirectory = Annotated[
    Path | None, _make_option("--workspace", "The directory of the stored sites. By default, your own.", "DIR")
]

# For a command that takes either files or a stored site.
OptionalFiles = Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Meter files or bills.")]
OptionalTimezone = Annotated[str | None, _make_option("--timezone", "Of the files, such as Europe/Oslo.", "ZONE")]
OptionalSiteName = Annotated[str | None, _make_option("--site", "A stored site, not files.", "NAME")]

# The fields of ReadOptions. Importing their types would load pandas, and make --help slow.
Unit = Annotated[
    str | None,
    _make_option(
        "--unit", "If the file states none: kWh, kW, m3, count and more; or by commodity, as in kWh,gas=m3.", "UNIT"
    ),
]
Stamps = Annotated[Literal["start", "end"] | None, _make_option("--stamps", "Which end of its interval a time marks.")]
Clock = Annotated[
    Literal["local", "utc", "standard"] | None,
    _make_option("--clock", "The clock of times that carry no offset. Standard is winter time all year."),
]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _make_option("--date-order", "How to read 01/02/24.")]
Decimal = Annotated[Literal["point", "comma"] | None, _make_option("--decimal", "The decimal mark, as in 1,234.")]
Values = Annotated[
    Literal["interval", "register", "level"] | None,
    _make_option("--values", "The quantity in one interval, a running total, or the level of a tank."),
]
