"""The slides of a site, with a default selection for a talk of about five minutes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from ..analytics.baseload import compute_baseload
from ..analytics.incident_groups import IncidentGroup
from ..analytics.load_profiles import compute_usage_by_period, find_typical_week
from ..domain.meter import OUTPUT_ROLES
from ..domain.time import to_wall_clock
from ..evaluation.metrics import scorecard
from ..formatting import format_amount, format_count, format_date
from .context import ReportContext
from .panels import (
    ListItem,
    Panel,
    build_fix_item,
    build_incident_chart,
    build_incident_panel,
    build_rate_chart,
    describe_assumptions,
    describe_start_and_status,
)
from .sentences import PROVISIONAL_NOTE, describe_usage_by_period, format_cost, format_saving_range
from .templating import render_template

MAX_INCIDENT_SLIDES = 15
DEFAULT_INCIDENT_SLIDES = 3
_MAX_ITEMS = 5
_CHART_HEIGHT = 300


@dataclass(frozen=True)
class Slide:
    name: str
    build: Callable[[], Panel]
    is_default: bool = True


def list_slides(context: ReportContext, meter: str) -> dict[str, Slide]:
    """Return the slides by a key that is stable across imports, for URLs. `meter` supplies the typical week."""
    slides = {"title": Slide("Title", partial(_build_title_panel, context))}
    if context.daily_totals.loc[context.daily_totals["meter"] == meter, "is_evaluated"].any():
        slides["week"] = Slide("A normal week", partial(_build_week_panel, context, meter))
        if context.meters[meter].role not in OUTPUT_ROLES:  # the band plays no part in detecting lost output
            slides["model"] = Slide("How well the model knows it", partial(_build_model_panel, context, meter))
    slides["found"] = Slide("What was found", partial(_build_summary_panel, context))
    for rank, group in enumerate(context.groups[:MAX_INCIDENT_SLIDES]):
        build, label = partial(build_incident_panel, context, group, _CHART_HEIGHT), format_group_label(context, group)
        slides[f"incident {group.primary.id}"] = Slide(label, build, rank < DEFAULT_INCIDENT_SLIDES)
    by_yearly_cost = sorted(context.groups, key=lambda group: (not group.is_urgent, -group.yearly_cost))
    ended = [group for group in by_yearly_cost if group.primary.incident.yearly_cost and not group.is_open]
    has_content = bool(ended or context.fixes)
    slides["fixed"] = Slide("What was fixed and saved", partial(_build_fixes_panel, context, ended), has_content)
    slides["next"] = Slide("What to do next", partial(_build_actions_panel, context, by_yearly_cost))
    return slides


def format_group_label(context: ReportContext, group: IncidentGroup) -> str:
    return f"{context.format_title(group)}, {format_date(group.primary.incident.start, short=True, year=False)}"


def render_deck(panels: Iterable[Panel], site_name: str, as_file: bool = False) -> str:
    """Return an HTML fragment for the dashboard or, with `as_file`, a self-contained document."""
    return render_template("slides.html" if as_file else "deck.html", slides=panels, site_name=site_name)


def _build_title_panel(context: ReportContext) -> Panel:
    first, last = map(format_date, context.evaluated_dates[[0, -1]])
    text = f"What {format_count(len(context.meters), 'meter')} showed from {first} to {last}"
    return Panel("", context.service.name, text)


def _select_typical_week(context: ReportContext, meter: str) -> pd.DataFrame:
    week = find_typical_week(context.daily_totals, meter, (record.incident for record in context.records))
    frame = context.predict(meter).frame
    timestamps = to_wall_clock(frame.index, context.service.timezone)
    return frame.loc[(timestamps >= week.start_time) & (timestamps <= week.end_time)]


def _build_week_panel(context: ReportContext, meter: str) -> Panel:
    usage, rows = context.load_usage(meter), _select_typical_week(context, meter)
    periods, name = compute_usage_by_period(usage), context.config.get_display_name(meter)
    figures = [(format_amount(rows["observed"].sum(), usage.meter.unit), "in this week")]
    chart = build_rate_chart(context, meter, rows[["observed", "day_type"]], f"{name}: a normal week", _CHART_HEIGHT)
    if usage.is_output:
        return Panel("A normal week", name, f"This meter measures {usage.meter.role}, not use.", figures, chart)
    if usage.has_intraday_resolution and not math.isnan(baseload := compute_baseload(usage).current):
        figures.append((format_amount(baseload, usage.rate_unit), "at rest, without heating or cooling"))
    if not math.isnan(yearly_cost := periods["yearly_cost"].sum(min_count=1)):
        figures.append((format_cost(yearly_cost, context.config.prices, 3), "a year in all"))
    return Panel("A normal week", name, describe_usage_by_period(periods, usage), figures, chart)


def _build_model_panel(context: ReportContext, meter: str) -> Panel:
    prediction, name = context.predict(meter), context.config.get_display_name(meter)
    scores = scorecard(prediction, context.service.timezone)
    skill = 1 - scores["model"]["mae"] / (scores["last_week"]["mae"] or math.nan)
    fractions = {
        "typical miss": scores["model"]["median_ape"],
        "of readings inside the band": scores["model"]["coverage"],
        f"{'less' if skill >= 0 else 'more'} error than repeating last week": abs(skill),
    }
    figures = [(f"{fraction:.0%}", label) for label, fraction in fractions.items() if not math.isnan(fraction)]
    text = "It predicts each reading, with a band around it. Use that stays outside the band raises an incident."
    since = format_date(prediction.evaluation_start.tz_convert(context.service.timezone))
    caveats = [*prediction.notes, *["It has not seen a whole year yet."] * prediction.is_provisional]
    note = " ".join([f"The figures cover every reading since {since}, faults included.", *caveats])
    rows = _select_typical_week(context, meter)
    chart = build_rate_chart(context, meter, rows, f"{name}: observed and predicted", _CHART_HEIGHT)
    return Panel("How well the model knows it", name, text, figures, chart, note=note)


def _build_summary_panel(context: ReportContext) -> Panel:
    if not (groups := context.groups):
        text = PROVISIONAL_NOTE if context.is_provisional else "Use stayed close to what the model expected."
        return Panel("What was found", "No incident was found", text)
    title = format_count(len(groups), "incident")
    if cost := context.ledger.sum_waste().cost:
        title += f", and about {context.format_money(cost)} wasted"
    items = [
        _build_cost_item(context, group, describe_start_and_status(context, group), group.cost)
        for group in groups[:_MAX_ITEMS]
    ]
    return Panel("What was found", title, items=items, note=describe_assumptions(context))


def _build_fixes_panel(context: ReportContext, ended: list[IncidentGroup]) -> Panel:
    """List the fixes or, if there are none, the persistent incidents in `ended`."""
    topic = "What was fixed and saved"
    if fixes := context.fixes:
        title, text = f"{format_count(len(fixes), 'fault')} marked as fixed", ""
        if (savings := context.ledger.sum_savings()).cost:
            title += f", and {context.format_money(savings.cost)} saved so far"
        if likely := format_saving_range(savings.cost_lower, savings.cost_upper, context.config.prices):
            text = f"The saving is likely {likely}."
        note = "A saving is what a persistent fault would have cost, had it gone on for up to three times as long."
        items = [build_fix_item(context, fix) for fix in fixes]
        return _fit_list(context, Panel(topic, title, text, items=items, note=note), IncidentGroup([fixes[0].record]))
    if not ended:
        return Panel(topic, "No fault is marked as fixed")
    items = [
        _build_cost_item(context, group, f"Ended on {format_date(group.end)}", group.yearly_cost, " a year")
        for group in ended
    ]
    title, text = f"{format_count(len(ended), 'lasting incident')} ended", "What each would have cost, had it gone on:"
    note = "None is marked as fixed, so no saving is claimed."
    return _fit_list(context, Panel(topic, title, text, items=items, note=note), ended[0])


def _build_actions_panel(context: ReportContext, groups: list[IncidentGroup]) -> Panel:
    topic = "What to do next"
    fixed_ids = {each for fix in context.fixes if fix.state != "not fixed" for each in fix.record_ids}
    open_groups = (group.select(lambda each: each.incident.is_open and each.id not in fixed_ids) for group in groups)
    ongoing = [group for group in open_groups if group]
    if not ongoing:
        return Panel(topic, "No incident is going on now", f"As of {format_date(context.evaluated_dates[-1])}.")
    items = [
        _build_cost_item(context, group, group.primary.incident.checks[0], group.yearly_cost, " a year")
        for group in ongoing
    ]
    title = f"{format_count(len(ongoing), 'incident')} still going on"
    return _fit_list(context, Panel(topic, title, items=items), ongoing[0])


def _fit_list(context: ReportContext, panel: Panel, first_group: IncidentGroup) -> Panel:
    """Truncate the items of `panel` to fit a slide. A single item leaves room for the chart of `first_group`."""
    chart = build_incident_chart(context, first_group, _CHART_HEIGHT) if len(panel.items) == 1 else None
    return replace(panel, items=panel.items[:_MAX_ITEMS], chart=chart)


def _build_cost_item(
    context: ReportContext, group: IncidentGroup, detail: str, cost: float, suffix: str = ""
) -> ListItem:
    return ListItem(context.format_title(group), detail, context.format_money(cost) + suffix if cost else "")
