"""The monthly report: one self-contained, printable HTML file."""

from collections.abc import Iterator

import pandas as pd

from ..analytics.incident_groups import IncidentGroup
from ..analytics.ledger import select_dates
from ..analytics.monthly import compare_monthly_usage, compare_with_last_year, select_evaluated_days
from ..analytics.usage import FULL_COVERAGE
from ..domain.meter import OUTPUT_ROLES, get_quantity_key
from ..domain.time import get_local_midnight
from ..errors import require
from ..formatting import format_amount, format_count, format_date
from .budgets import format_change
from .charts.svg import build_svg_chart
from .context import ReportContext
from .opportunities import build_opportunities_panel
from .panels import ListItem, Panel, build_fix_item, build_incident_panel, describe_assumptions, describe_event
from .sentences import ENDED, PROVISIONAL_NOTE, describe_difference, describe_saving, describe_status
from .templating import render_template

_MAX_CHARTS = 3
MAX_ROWS = 30
_CHART_HEIGHT = 250
_MIN_CHARTED_COVERAGE = 0.9


def list_report_months(context: ReportContext) -> list[pd.Period]:
    """Return the months that have an evaluated day, newest first."""
    return list(context.evaluated_dates.to_period("M").unique()[::-1])


def get_default_month(context: ReportContext) -> pd.Period:
    """Return the latest month that has ended, or the only month."""
    months = list_report_months(context)
    return months[0] if context.evaluated_dates[-1].is_month_end or len(months) == 1 else months[1]


def get_report_filename(month: pd.Period) -> str:
    return f"report-{month}.html"


def render_monthly_report(context: ReportContext, month: pd.Period) -> str:
    months, timezone = list_report_months(context), context.service.timezone
    require(month in months, "month", f"an evaluated month from {months[-1]} to {months[0]}", month)
    start, end = (get_local_midnight(each.start_time, timezone).tz_convert(timezone) for each in (month, month + 1))
    ledger, last_day = context.ledger, month.end_time.date()
    events = ledger.select(lambda each: each.incident.start < end and each.incident.end > start).groups
    groups, explained = ([each for each in events if each.is_explained == value] for value in (False, True))
    by_record = select_dates(ledger.waste, start.date(), last_day).groupby("record_id")["cost"].sum().to_dict()
    costs = {group.primary.id: sum(by_record.get(record.id, 0) for record in group) for group in groups}
    groups.sort(key=lambda group: (not (group.is_urgent and group.is_open), -costs[group.primary.id]))
    listed = [group for group in groups if any(map(context.config.should_alert, group.incidents))][:MAX_ROWS]
    fixes = [fix for fix in ledger.fixes if fix.decision.effective_until <= end]
    waste = ledger.sum_monthly_waste(month)
    cost, co2_kg = waste.cost, waste.co2_kg
    is_known = cost > 0 or not context.is_provisional
    return render_template(
        "report.html",
        site_name=context.service.name,
        month=month.strftime("%B %Y"),
        summary=_describe_month(context, month) + _describe_savings(context),
        figures=[
            (context.format_money(cost) if is_known else "Not known", "wasted in incidents"),
            (format_amount(co2_kg, "kg") if is_known else "Not known", "of CO₂ from that waste"),
            (f"{len(groups):,}", "incident" if len(groups) == 1 else "incidents"),
            (
                context.format_money(ledger.sum_savings(last=last_day).cost),
                f"saved by fixes to the end of {month.strftime('%B')}",
            ),
        ],
        usage_panels=list(_build_usage_panels(context, select_evaluated_days(context.daily_totals, month))),
        incidents=[_build_incident_item(context, group, costs[group.primary.id]) for group in listed],
        explained=[_build_incident_item(context, group, 0) for group in explained[:MAX_ROWS]],
        omitted_incident_count=len(groups) - len(listed),
        incident_panels=[build_incident_panel(context, each, _CHART_HEIGHT) for each in listed[:_MAX_CHARTS]],
        fixes=[build_fix_item(context, fix) for fix in fixes[:MAX_ROWS]],
        omitted_fix_count=len(fixes[MAX_ROWS:]),
        opportunities=build_opportunities_panel(context.service),
        meter_rows=list(_format_meter_rows(context, month)),
        meter_count=len(context.meters),
        assumptions=describe_assumptions(context),
        read_until=format_date(context.evaluated_dates[-1]),
    )


def _describe_month(context: ReportContext, month: pd.Period) -> str:
    dates = context.evaluated_dates[context.evaluated_dates.to_period("M") == month]
    text = f"{format_count(len(context.meters), 'meter')}, from {dates[0].day} to {format_date(dates[-1])}."
    if len(dates) < month.days_in_month:
        text += " That is only part of the month."
    if context.is_provisional:
        return f"{text} {PROVISIONAL_NOTE}"
    if (month - 1).start_time in context.evaluated_dates:
        previous_waste = context.format_money(context.ledger.sum_monthly_waste(month - 1).cost)
        text += f" Waste in {(month - 1).strftime('%B')} was {previous_waste}."
    return text


def _describe_savings(context: ReportContext) -> str:
    """Return the savings up to the last reading, which the list of fixes shows, whatever the month."""
    if (savings := context.ledger.sum_savings()).cost < 0.5:
        return ""
    amount = describe_saving(savings.cost, savings.cost_lower, savings.cost_upper, context.config.prices)
    return f" Up to the last reading, on {format_date(context.evaluated_dates[-1])}, fixes have saved {amount}."


def _build_incident_item(context: ReportContext, group: IncidentGroup, cost: float) -> ListItem:
    title, text = describe_event(context, group)
    if (status := describe_status(IncidentGroup([group.primary]))) != ENDED:
        text += f" {status}."
    return ListItem(title, text, context.format_money(cost) if cost >= 0.5 else "")


def _build_usage_panels(context: ReportContext, days: pd.DataFrame) -> Iterator[Panel]:
    """Yield the daily totals of each commodity, unit and role. Sub-meters are already included in their main meters."""
    meters: dict[tuple[str, str, str], list[str]] = {}
    for name, meter in context.meters.items():
        if context.config.get_meter_config(name).main_meter not in context.meters:
            meters.setdefault(get_quantity_key(meter), []).append(name)
    for (commodity, unit, role), names in meters.items():
        title = commodity.capitalize() + (f" {role}" if role in OUTPUT_ROLES else "")
        rows = days[days["meter"].isin(names)]
        if not rows["observed"].count():
            continue
        sums = rows.groupby("date")[["observed", "predicted"]].sum(min_count=1)
        observed, predicted = sums.sum()
        text = f"{format_amount(observed, unit)}, {describe_difference(observed, predicted, 'predicted')}."
        if role in OUTPUT_ROLES:  # the prediction does not know the cloud
            sums, text = sums[["observed"]].abs(), f"{format_amount(abs(observed), unit)}."
        if (rows["coverage"] < FULL_COVERAGE).any():
            text += " Missing readings are left out."
        if not (is_complete := _find_complete_days(rows)).all():
            sums = sums.where(is_complete, axis="index")
            text += " Incomplete days are not drawn."
        is_closed = (rows["day_type"] == "closed").groupby(rows["date"]).mean() > 0.5
        sums["day_type"] = is_closed.map({True: "closed", False: "open"})
        chart = build_svg_chart(sums, f"{title}, day by day", f"{unit} a day", _CHART_HEIGHT)
        yield Panel("", title, text, chart=chart)


def _find_complete_days(rows: pd.DataFrame) -> pd.Series:
    """Return by date whether the daily totals `rows` cover nearly as much of the meters' use as on the best day."""
    sums = rows.groupby("meter", observed=True)[["observed", "coverage"]].transform("sum")
    covered_use = (rows["coverage"] * sums["observed"].abs() / sums["coverage"]).groupby(rows["date"]).sum()
    return covered_use.ge(_MIN_CHARTED_COVERAGE * covered_use.max())


def _format_meter_rows(context: ReportContext, month: pd.Period) -> Iterator[tuple[str, ...]]:
    table = compare_monthly_usage(context.daily_totals, month)
    suffixes = {name: f" ({meter.role})" for name, meter in context.meters.items() if meter.role in OUTPUT_ROLES}
    table["vs_predicted"] = table["vs_predicted"].mask(table.index.isin(list(suffixes)))
    table = table.sort_values("vs_predicted", ascending=False).head(MAX_ROWS)
    site, dates = context.service.load_site(table.index), context.evaluated_dates
    for name, row in table.iterrows():
        amount = format_amount(row["observed"], context.meters[str(name)].unit)
        change, is_adjusted = compare_with_last_year(site, str(name), dates[dates.to_period("M") == month])
        changes = (
            format_change(row["vs_predicted"]),
            format_change(change) + "*" * (pd.notna(change) and not is_adjusted),
        )
        label = context.config.get_display_name(str(name)) + suffixes.get(str(name), "")
        yield label, amount, *changes, f"{row['coverage']:.0%}"
