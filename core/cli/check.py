"""`meterwatch check`: the pipeline, from files to files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import MeterwatchError
from . import options

if TYPE_CHECKING:
    from ..domain.site import Site

_MAX_WARNED_MAIN_METERS = 3


def check_files(
    files: options.MeterFiles,
    timezone: options.Timezone,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For predictions.csv, incidents.csv and notes.txt.")],
    holidays: options.Holidays = None,
    calendar: options.Calendars = None,
    closed: options.Closed = None,
    half: options.Half = None,
    weather: options.Weather = None,
    unit: options.Unit = None,
    stamps: options.Stamps = None,
    clock: options.Clock = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    values: options.Values = None,
    commodity: options.Commodities = None,
    generation: options.Generation = None,
    preset: Annotated[
        Literal["recommended", "classic"] | None, typer.Option(case_sensitive=False, help="The method.")
    ] = None,
    settings_path: Annotated[
        Path | None, typer.Option("--settings", metavar="FILE", help="Settings saved on the Model page.")
    ] = None,
    learn_from: Annotated[str | None, typer.Option(metavar="DATE", help="The first training date.")] = None,
    learn_until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last training date. Default: 3/4 of the span.")
    ] = None,
    main: options.MainMeter = None,
    sub: options.SubMeters = None,
    sensitivity: Annotated[int, typer.Option(min=1, max=5, help="From 1, few alerts, to 5, many.")] = 3,
    scheduler: options.Scheduler = None,
) -> None:
    """Train on the earlier readings, evaluate the later ones, and write predictions and incidents."""
    from ..parallel import run_concurrently, use_backend
    from ..pipeline.check import check_site
    from .check_output import write_check_output

    def read_inputs() -> tuple["Site", list[str], list[str]]:
        """Return the configured site, the findings and the warnings. Only this needs the readers' modules."""
        from ..domain.settings import Settings
        from ..io.calendars.build import parse_date
        from ..io.read_options import ReadOptions
        from .site_input import SiteInput

        site_input = SiteInput(
            files=files,
            timezone=timezone,
            holidays=holidays,
            calendar=calendar,
            closed=closed,
            half=half,
            weather=weather,
            read_options=ReadOptions(unit, stamps, clock, date_order, decimal, values),
            commodity=commodity,
            generation=generation,
            main=main,
            sub=sub,
            settings_path=settings_path,
        )
        saved = site_input.config.settings
        settings = replace(
            Settings.of(preset, windows=saved.windows) if preset and preset != saved.preset else saved,
            learn_from=parse_date(learn_from, "learn_from") if learn_from else saved.learn_from,
            learn_until=parse_date(learn_until, "learn_until") if learn_until else saved.learn_until,
        )
        site, findings = site_input.read_files()
        with _print_on_error(findings):
            site = replace(site_input.configure_meters(site), settings=settings, sensitivity=sensitivity)
        warnings = [] if main else _describe_likely_main_meters(site)
        if settings_path and "temperature" in settings.features:
            warnings += _describe_missing_temperature(site, settings_path.name)
        return site, findings, warnings

    with use_backend(scheduler=scheduler):
        with run_concurrently(read_inputs) as get_inputs:
            import_module("sklearn.ensemble")  # it takes longer than the reading
            site, findings, warnings = get_inputs()
        with _print_on_error(findings):
            result = check_site(site)
    typer.echo(f"{write_check_output(result, findings, warnings, out)} Written to {out}.", err=True)


@contextmanager
def _print_on_error(findings: list[str]) -> Iterator[None]:
    """Print `findings` before an error: they may explain it, and there will be no notes file."""
    try:
        yield
    except MeterwatchError:
        for finding in findings:
            typer.echo(finding, err=True)
        raise


def _describe_missing_temperature(site: "Site", settings_name: str) -> list[str]:
    from ..formatting import format_count

    count = sum(meter.temperature_c is None for meter in site.meters.values())
    if site.weather is not None or not count:
        return []
    meters = format_count(count, "meter")
    return [f"{settings_name} selects Temperature, but it was left out for {meters} with no weather. Add --weather."]


def _describe_likely_main_meters(site: "Site") -> list[str]:
    from ..detection.sub_meter_inference import infer_main_meters
    from ..formatting import format_count

    inferred = infer_main_meters(site.meters.values())
    counts = Counter(main for name, main in inferred.items() if name not in site.main_meters)
    return [
        f"{main} seems to include {format_count(count, 'other meter')}, whose waste may be counted twice. Give --main."
        for main, count in counts.most_common(_MAX_WARNED_MAIN_METERS)
    ]
