"""`meterwatch fit`: a model of any table."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..domain.regressors import REGRESSORS
from .options import Closed, DateOrder


def fit_table(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with a header row.")],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    features: Annotated[str, typer.Option(metavar="A,B,C", help="Columns, and features derived from --time.")],
    model: Annotated[Literal[tuple(REGRESSORS)], typer.Option(case_sensitive=False)] = "forest",  # type: ignore[valid-type]
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="Adds held-out figures.")] = None,
    series: Annotated[str | None, typer.Option(metavar="COLUMN", help="Tells several series apart.")] = None,
    closed: Closed = None,
    categories: Annotated[str, typer.Option(metavar="A,B", help="Numeric features to take as categories.")] = "",
    input_hours: Annotated[int, typer.Option(metavar="N", help="Add this many hours of lagged targets.")] = 0,
    learning_rate: Annotated[float | None, typer.Option(metavar="X", help="0.1, or less if that diverges.")] = None,
    iterations: Annotated[int, typer.Option(metavar="N", help="Steps of gradient descent.")] = 75,
    date_order: DateOrder = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Fit a linear model or a forest to any table, and print how well it does."""
    from ..domain.settings import Descent, Windows
    from ..evaluation.table_report import build_table_report, format_table_report
    from ..evaluation.table_study import TableStudy
    from ..features.dataset import Dataset, TableSettings
    from ..io.calendars.build import parse_day_ranges
    from ..io.readers.tabular.table_detection import load_table

    settings = TableSettings(
        _split_names(features),
        _split_names(categories),
        tuple(parse_day_ranges(closed or (), "closed", "closed")),
        model,
        Windows(input_hours=input_hours),
        descent=Descent(learning_rate, iterations),
    )
    dataset = Dataset.from_table(load_table(file), target, time, series, date_order)
    report = build_table_report(TableStudy(dataset, settings))
    for note in report["notes"]:
        typer.echo(note, err=True)
    if as_json:
        report_with_nulls = json.loads(json.dumps(report), parse_constant=lambda _: None)  # JSON has no NaN
        typer.echo(json.dumps(report_with_nulls, indent=2))
    else:
        typer.echo(format_table_report(report))


def _split_names(text: str) -> frozenset[str]:
    return frozenset(name.strip() for name in text.split(",")) - {""}
