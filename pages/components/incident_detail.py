"""One incident: its description, cost, charts and checks."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from core.domain.config import SiteConfig
from core.domain.incident import Incident
from core.domain.incident_kind import Kind
from core.domain.time import DAY
from core.formatting import format_amount, format_count, format_date
from core.reporting.charts.incident import (
    build_incident_frame,
    compare_with_normal,
    plot_incident,
    plot_normal_comparison,
    select_with_margin,
)
from core.reporting.charts.prediction import PERIOD_DAYS
from core.reporting.sentences import describe_incident
from core.service.cache import RESULT_CACHE
from pages import session
from pages.components import context, model_context
from pages.components.charts import show_chart, show_zoomable_chart
from pages.components.links import get_incident_key, show_page_link
from pages.components.text import escape_markdown, format_axis_title, format_incident_badges
from pages.components.verdicts import show_new_normal_buttons, show_verdict_panel

_INTRADAY_KINDS = {Kind.EARLY_START, Kind.LATE_STOP, Kind.SPIKE, Kind.OVER_LIMIT}
_SIZE_LABELS = {Kind.LOST_OUTPUT: "Lost output", Kind.LEAK: "Leaked", Kind.OVER_LIMIT: "Above the limit"}


def show_incident_detail(incident: Incident, group: Sequence[Incident], config: SiteConfig, sensitivity: int) -> None:
    """Show `incident`, which was detected at `sensitivity`."""
    title, text = describe_incident(incident, config.get_display_name)
    record = replace(context.get_service().match_incident_record(incident), incident=incident)
    st.space("xxsmall")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(escape_markdown(title), anchor=False, width="content")
        badges = [] if record.is_dismissed else format_incident_badges([incident])
        if record.verdict:
            badges.append(f":blue-badge[{record.verdict.capitalize()}]")
        st.markdown(" ".join(badges), width="content")
        st.space("stretch")
        show_page_link("meter", "See the meter", "speed", meter=incident.meter, **_get_period_query(incident))
    with st.container():
        if incident.is_urgent and incident.is_open:
            st.error(escape_markdown(f"{text} {incident.checks[0]}"), icon=":material/priority_high:")
        else:
            st.write(escape_markdown(text))
        show_new_normal_buttons(record, group, keep_selected=True)
        if len(group) > 1:
            _show_group_selector(incident, group, config)
        _show_metrics(incident, config)
    _show_charts(incident, sensitivity)
    checks_column, verdict_column = st.columns([2, 3])
    with checks_column.card("What to check", icon=":material/checklist:", height="content"):
        st.markdown("\n".join(f"1. {escape_markdown(check)}" for check in incident.checks))
    with verdict_column:
        show_verdict_panel(record, group)


def _get_period_query(incident: Incident) -> dict[str, str]:
    """Return the Meter page's shortest period, of a month or more, that shows all of `incident`."""
    duration = incident.end - incident.start
    period = next((name for name in ("Month", "Quarter") if duration < PERIOD_DAYS[name] * DAY), "Year")
    return {"period": period, "day": f"{incident.start + duration / 2:%Y-%m-%d}"}


def _show_group_selector(incident: Incident, group: Sequence[Incident], config: SiteConfig) -> None:
    format_money, key = config.prices.format_money, session.WidgetKey[str](f"member {get_incident_key(incident)}")
    meter_count = format_count(len({member.meter for member in group}), "meter")
    total = sum(member.counted_cost for member in group if member.cost > 0)
    labels = {
        get_incident_key(member): f"{config.get_display_name(member.meter)}: {member.kind}, "
        f"{format_date(member.start, short=True)}, {format_money(member.cost)}"
        for member in group
    }
    st.selectbox(
        escape_markdown(f"This is one event on {meter_count}, {format_money(total)} in all. Show"),
        list(labels),
        group.index(incident),
        labels.__getitem__,
        key,
        on_change=lambda: session.INCIDENT.set(key.value),
        width=520,
    )


def _show_metrics(incident: Incident, config: SiteConfig) -> None:
    if incident.is_meter_fault:
        st.caption("This is a fault of the meter or its feed, not waste, so it has no cost.")
        return
    size_label = _SIZE_LABELS.get(incident.kind, "Extra use" if incident.excess >= 0 else "Less use")
    size_range = f"Likely {incident.size_range}" if incident.size_range else None
    metrics = {size_label: (format_amount(abs(incident.excess), incident.unit), size_range)}
    has_cost = incident.cost and not incident.is_heating_failure  # a cold building is no saving
    if incident.explanation:
        metrics["Cost"] = "None", incident.explanation.capitalize()
    elif has_cost:
        is_loss, is_growing = incident.cost > 0, incident.is_open and not incident.is_possible_new_normal
        cost_label = "Cost" + " so far" * is_growing if is_loss else "Not spent"
        metrics[cost_label] = config.prices.format_money(abs(incident.cost)), None
        metrics["CO₂" if is_loss else "Less CO₂"] = format_amount(abs(incident.co2_kg), "kg"), None
    if incident.yearly_cost:
        label = "A year, if it goes on" if incident.is_open else "A year, had it gone on"
        metrics[label] = config.prices.format_money(incident.yearly_cost), None
    with st.grid(4, min_column_width=140):
        for label, (value, detail) in metrics.items():
            st.metric(label, escape_markdown(value), delta_description=detail, border=True, height="stretch")
    if has_cost and incident.uses_default_prices:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.caption("Cost and CO₂ use default prices and emission factors.", width="content")
            show_page_link("settings", "Give your own", "sell", section="Prices")
    if incident.counted_in:
        st.caption(f"This cost is counted once, under {escape_markdown(config.get_display_name(incident.counted_in))}.")


@st.fragment
def _show_charts(incident: Incident, sensitivity: int) -> None:
    site = model_context.get_site()
    meter, prediction = site.meters[incident.meter], model_context.get_prediction(incident.meter)
    if incident.end <= prediction.frame.index[0]:
        st.caption("This was before the first day that the model now learns from, so there is no chart.")
        return
    name, y_title = f"{site.get_display_name(meter.name)}, {incident.kind}", format_axis_title(meter)
    context_column, normal_column = st.columns([3, 2])
    caption = f"Raised on {format_date(incident.raised, short=True)} at {incident.raised:%H:%M}."
    with context_column.card("In context", caption=caption):
        key = "incident frame", context.get_service().get_revision(), sensitivity, incident
        frame = RESULT_CACHE.get_or_compute(
            key, lambda _: build_incident_frame(site, prediction, incident, sensitivity)
        )
        show_zoomable_chart(
            select_with_margin(frame, incident.start, incident.end),
            lambda rows: plot_incident(rows, incident, site.timezone, y_title),
            site.timezone,
            name,
            "context",
        )
    with normal_column.card("Beside normal", caption="Normal is the six weeks before.") as card:
        is_daily = meter.interval >= DAY
        span = card.header_extras.segmented_control(
            "Span",
            ["Day", "Week"],
            default="Day" if incident.kind in _INTRADAY_KINDS and not is_daily else "Week",
            required=True,
            disabled=is_daily,
            key=f"span {get_incident_key(incident)}",
            label_visibility="collapsed",
        )
        rows = compare_with_normal(prediction.frame, incident, site.timezone, 1 if span == "Day" else 7)
        figure = plot_normal_comparison(rows, site.timezone, y_title)
        show_chart(figure, f"{name}, beside a normal {span.lower()}", "normal")
