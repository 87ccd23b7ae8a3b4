"""Panels: the content of one slide or one section of the report."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..analytics.fixes import FixCheck
from ..analytics.incident_groups import IncidentGroup
from ..domain.incident import Incident
from ..domain.incident_kind import Kind
from ..domain.time import HOUR, WEEK
from ..formatting import format_count, format_date
from ..service.sub_meters import list_unconfirmed_sub_meters
from .charts.incident import build_incident_frame, select_with_margin
from .charts.svg import VALUE_COLUMNS, SvgChart, build_svg_chart
from .context import ReportContext
from .sentences import ENDED, ONGOING, describe_fix, describe_group, describe_incident, describe_status, format_duration
from .sub_meters import describe_unconfirmed_sub_meters

_MAX_CHARTED_DURATION = 4 * WEEK  # shows how a long incident began, and keeps each day wide enough to read


@dataclass(frozen=True)
class ListItem:
    title: str
    detail: str
    value: str = ""


@dataclass(frozen=True)
class Panel:
    topic: str
    title: str
    text: str = ""
    figures: Sequence[tuple[str, str]] = ()
    """Pairs of value and label."""
    chart: SvgChart | None = None
    items: Sequence[ListItem] = ()
    note: str = ""


def build_incident_panel(context: ReportContext, group: IncidentGroup, chart_height: int) -> Panel:
    incident, figures = group.primary.incident, []
    if group.cost:
        label = "of output lost" if incident.kind == Kind.LOST_OUTPUT else "wasted"
        figures.append((context.format_money(group.cost), label + " so far" * group.is_open))
    if group.yearly_cost:
        label = "a year, if it goes on" if group.is_open else "a year, had it gone on"
        figures.append((context.format_money(group.yearly_cost), label))
    figures.append((format_duration(incident.raised - incident.start), "until it was raised"))
    title, text = describe_event(context, group)
    chart = build_incident_chart(context, group, chart_height)
    return Panel(describe_start_and_status(context, group), title, text, figures, chart, note=incident.checks[0])


def build_rate_chart(
    context: ReportContext, meter: str, rows: pd.DataFrame, title: str, height: int, incident: Incident | None = None
) -> SvgChart:
    """Chart `rows` of the prediction of `meter` as rates, to match the sentences."""
    rates = rows.copy()
    rates[rows.columns.intersection(VALUE_COLUMNS)] *= HOUR / context.meters[meter].interval
    rate_unit = context.load_usage(meter).rate_unit
    return build_svg_chart(rates.tz_convert(context.service.timezone), title, rate_unit, height, incident)


def build_incident_chart(context: ReportContext, group: IncidentGroup, height: int) -> SvgChart | None:
    """Return None if the meter was skipped, or the incident precedes the predicted period."""
    incident = group.primary.incident
    if incident.meter not in context.daily_totals["meter"].cat.categories:
        return None
    end = min(incident.end, incident.start + _MAX_CHARTED_DURATION)
    site, prediction = context.service.load_site(), context.predict(incident.meter)
    rows = select_with_margin(build_incident_frame(site, prediction, incident, site.sensitivity), incident.start, end)
    title = context.format_title(group)
    return build_rate_chart(context, incident.meter, rows, title, height, incident) if len(rows) else None


def build_fix_item(context: ReportContext, fix: FixCheck) -> ListItem:
    title, _ = describe_incident(fix.record.incident, context.config.get_display_name)
    saving = context.format_money(fix.saving) if fix.saving else ""
    return ListItem(title, f"{fix.decision.summary}. {describe_fix(fix, context.config.prices)}", saving)


def describe_event(context: ReportContext, group: IncidentGroup) -> tuple[str, str]:
    """Return `describe_group`, and the incident that is still open if the primary one has ended."""
    title, text = describe_group(group, context.config.get_display_name)
    if outlasting := _list_outlasting_incidents(group):
        open_title, open_text = describe_incident(outlasting[0], context.config.get_display_name)
        text += f" That has ended. {ONGOING} at {open_title.rstrip('?')}. {open_text}"
    return title, text.strip()


def describe_event_status(context: ReportContext, group: IncidentGroup) -> str:
    """Return `describe_status`, naming the meter that is still affected if the primary incident has ended."""
    if not (outlasting := _list_outlasting_incidents(group)):
        return describe_status(group)
    name, *others = dict.fromkeys(context.config.get_display_name(incident.meter) for incident in outlasting)
    status = decision.summary if (decision := group.primary.verdict_decision) else ENDED
    return f"{status}, except at {name}" + (f" and {format_count(len(others), 'other')}" if others else "")


def _list_outlasting_incidents(group: IncidentGroup) -> list[Incident]:
    return [] if group.primary.incident.is_open else [incident for incident in group.incidents if incident.is_open]


def describe_start_and_status(context: ReportContext, group: IncidentGroup) -> str:
    return f"{format_date(group.primary.incident.start)} · {describe_event_status(context, group)}"


def describe_assumptions(context: ReportContext) -> str:
    """Return the notes on default prices and on unconfirmed sub-meters, where they apply."""
    main_meters = list_unconfirmed_sub_meters(context.service)
    notes = (
        describe_default_prices(context),
        describe_unconfirmed_sub_meters(main_meters, context.config.get_display_name),
    )
    return " ".join(filter(None, notes))


def describe_default_prices(context: ReportContext) -> str:
    is_default = any(group.uses_default_prices for group in context.groups)
    return "Costs and CO₂ use round default figures, not those on the bill." if is_default else ""
