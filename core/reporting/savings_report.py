"""The auditor's report on a project: one HTML file with the method, the periods, the exclusions and the data."""

from collections import Counter
from dataclasses import asdict, replace
from importlib.metadata import version

import pandas as pd

from ..domain.time import WEEK, localize_dates
from ..formatting import format_count, format_unit
from ..io.csv_output import to_csv
from ..savings import frozen_baseline, interval
from ..savings.meter_savings import OK, MeterSavings
from ..savings.project_savings import ProjectSavings
from ..savings.tables import tabulate_conditions, tabulate_periods, tabulate_weekly_use
from . import savings
from .charts.svg import LEFT, WIDTH, SvgChart, build_svg_chart
from .templating import render_template

_MAX_MONTH_TICKS = 7


def render_savings_report(result: ProjectSavings) -> str:
    project, site = result.project, result.site
    is_dated = not project.reporting or project.works_end < project.reporting[0]
    facts = {
        "Meters": ", ".join(map(site.get_display_name, project.meters)),
        "Works": savings.format_date_range(project.works_start, project.works_end) if is_dated else "Not dated",
        "Cost": "None recorded" if project.cost is None else site.prices.format_money(project.cost),
        "Promised saving": savings.describe_promise(project, site.prices),
        "Time zone": site.timezone,
    }
    return render_template(
        "savings.html",
        title=project.name,
        site_name=site.name,
        summary=savings.describe_result(result),
        figures=[
            (each.value, f"{each.label} ({each.detail})" if each.detail else each.label)
            for each in savings.build_savings_figures(result)
        ],
        facts=facts,
        caveats=[
            *(f"{site.get_display_name(name)}: {reason}" for name, reason in result.refusals.items()),
            *savings.list_caveats(result),
        ],
        meters=[_describe_meter(each) for each in result.meters.values()],
        calibration=interval.CALIBRATION,
        limits=frozen_baseline,
        version=version("meterwatch"),
    )


def _describe_meter(result: MeterSavings) -> dict[str, object]:
    unit, periods = result.meter.unit, result.periods
    excluded = Counter(zip(periods["phase"], periods["exclusion"], strict=True))
    noun = "bill" if result.is_billed else "day"
    return {
        "name": result.site.get_display_name(result.plan.meter),
        "unit": format_unit(unit),
        "facts": (savings.summarize_meter(result) if result.status == OK else {"Refused": result.status}),
        "sum": _list_sum_lines(result) if result.status == OK else {},
        "baseline": savings.summarize_baseline(result),
        "chart": _build_chart(result) if result.baseline else None,
        "events": [
            (savings.format_date_range(event.first, event.last), savings.describe_event(event, unit), event.note)
            for event in result.plan.events
        ],
        "exclusions": [
            f"{format_count(count, noun)} of the {phase} period: {reason}"
            for (phase, reason), count in excluded.items()
            if reason
        ],
        "tables": {name: to_csv(table).decode() for name, table in _build_tables(result).items()},
    }


def _list_sum_lines(result: MeterSavings) -> dict[str, str]:
    totals, regression = result.daily.sum(), result.reporting_periods["regression"].sum()
    lines = {
        "Regression at the reporting period's weather and calendar": regression,
        "Level adjustment": totals["baseline"] - regression,
        "Non-routine adjustments": totals["adjustment"],
        "Metered use": -totals["metered"],
        "Avoided use": totals["savings"],
    }
    dates = savings.format_date_range(*result.daily.index[[0, -1]])
    period = {"Reporting period": f"{dates}, {format_count(len(result.daily), 'day')}"}
    return period | {label: f"{value:,.1f}" for label, value in lines.items()}


def _build_tables(result: MeterSavings) -> dict[str, pd.DataFrame]:
    tables = {"periods": tabulate_periods(result), "days": tabulate_conditions(result)}
    if not (baseline := result.baseline):
        return tables
    terms = [asdict(term) | {"coefficient": value} for term, value in baseline.regression.coefficients.items()]
    constants = {
        "level_factor": baseline.level_factor,
        "recent_residual": baseline.recent_residual,
        "monthly_cv_rmse": baseline.monthly_cv_rmse,
        "yearly_use": baseline.yearly_use,
        "placebo_factor": result.placebo_factor,
        **asdict(interval.CALIBRATION),
    }
    placebo = {"placebo": pd.DataFrame({"ratio": result.placebo_ratios})} if result.placebo_ratios else {}
    return {"terms": pd.DataFrame(terms), "constants": pd.DataFrame([constants])} | tables | placebo


def _build_chart(result: MeterSavings) -> SvgChart:
    weekly = tabulate_weekly_use(result)
    start, end = weekly.index[0], weekly.index[-1] + WEEK
    rows = weekly.assign(day_type="open").set_axis(localize_dates(pd.DatetimeIndex(weekly.index), "UTC"))
    chart = build_svg_chart(rows, "Metered use against the baseline", f"{result.meter.unit} a day", 300)
    margin = (end - start) / 20  # half the width of a label
    months = pd.date_range(start + margin, end - margin, freq="MS", normalize=True)
    ticks = [
        (round(LEFT + (month - start) / (end - start) * (WIDTH - LEFT), 1), f"{month:%b %Y}")
        for month in months[:: -(-len(months) // _MAX_MONTH_TICKS)]
    ]
    return replace(chart, x_ticks=ticks)
