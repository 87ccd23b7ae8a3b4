"""The Replay view of Present: a period day by day, with only what was known at the end of each day."""

from dataclasses import dataclass
from datetime import date, timedelta

import streamlit as st

from core.domain.incident import Incident
from core.domain.meter import OUTPUT_ROLES
from core.domain.site import Site
from core.evaluation.replay import choose_replay_period, get_evaluated_range, remove_feedback, replay_day
from core.formatting import format_date
from core.models.prediction import Prediction
from core.reporting.charts.incident import plot_replay
from core.reporting.sentences import describe_incident, describe_replay_status
from core.reporting.slides import MAX_INCIDENT_SLIDES, format_group_label
from pages import session
from pages.components import context, model_context
from pages.components.charts import show_chart
from pages.components.text import escape_markdown, format_axis_title

_SECONDS_PER_DAY = {"Slow": 2.0, "Normal": 1.0, "Fast": 0.4}
_STATUS_ALERTS = {
    "Urgent": (st.error, "priority_high"),
    "Not waste": (st.success, "check"),
    "New": (st.error, "notifications_active"),
    "Still going on": (st.warning, "bolt"),
    "Ended": (st.info, "history"),
}
_INPUTS = session.InputGroup("replay")
_GROUP_INDEX = session.WidgetKey[int]("replayed group")


@dataclass
class _PlayerState:
    incident: Incident | None = None
    """The one that was selected under "Go to an incident"."""
    playing_key: str | None = None
    """The key of the slider that is playing, so that a change of site, meter or period stops playback."""
    rendered_day: date | None = None
    """Playback advances only from a day that was rendered completely."""


def show_replay() -> None:
    st.caption("Each day shows only what was known that night: an incident appears when it was raised, and then grows.")
    state, report_context = session.get_site_state(_PlayerState), model_context.get_report_context()
    site, meter, groups = remove_feedback(model_context.get_site()), context.get_meter_name(), report_context.groups
    with st.container():
        prediction = model_context.get_predictions([meter], site)[meter]
    min_day, max_day = get_evaluated_range(prediction, site.timezone)

    def select_incident() -> None:
        state.incident = groups[_GROUP_INDEX.value].primary.incident
        session.METER.set(state.incident.meter)
        _INPUTS.reset()

    meter_incidents = [incident for group in groups for incident in group.incidents if incident.meter == meter]
    featured = state.incident if state.incident in meter_incidents else next(iter(meter_incidents), None)
    key_suffix = f"{meter} of {context.get_site_name()}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default_period, period_key = choose_replay_period(featured, min_day, max_day), _INPUTS.get_key(key_suffix)
        period = st.date_input("Period", default_period, min_day, max_day, period_key, format="YYYY-MM-DD", width=250)
        speed = st.segmented_control("Speed", list(_SECONDS_PER_DAY), default="Normal", required=True)
        labels = [escape_markdown(format_group_label(report_context, each)) for each in groups[:MAX_INCIDENT_SLIDES]]
        if labels:
            st.menu_button(
                "Go to an incident",
                range(len(labels)),
                key=_GROUP_INDEX,
                format_func=labels.__getitem__,
                on_click=select_incident,
            )
    if len(period) < 2:
        st.info("Pick the last day of the period.", icon=":material/date_range:")
        return
    first_day, last_day = period[0], period[-1]
    day_key = session.WidgetKey[date](_INPUTS.get_key(f"{first_day} {last_day} {key_suffix}"))
    run_every = _SECONDS_PER_DAY[speed] if state.playing_key == day_key else None
    st.fragment(_show_player, run_every=run_every)(site, prediction, first_day, last_day, day_key)


def _show_player(
    site: Site, prediction: Prediction, first_day: date, last_day: date, day_key: session.WidgetKey[date]
) -> None:
    state = session.get_site_state(_PlayerState)
    is_playing = state.playing_key == day_key

    def toggle_playback() -> None:
        state.playing_key = None if is_playing else day_key
        if not is_playing and day_key.value == last_day:
            day_key.set(first_day)
        st.rerun("app")

    rendered_day, state.rendered_day = state.rendered_day, None
    if not day_key.exists():
        day_key.set(first_day)
    elif is_playing and rendered_day == day_key.value:
        if rendered_day == last_day:
            state.playing_key = None
            st.rerun()
        day_key.set(day_key.value + timedelta(1))
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label, icon = ("Pause", ":material/pause:") if is_playing else ("Play", ":material/play_arrow:")
        st.button(label, "play", icon=icon, type="primary", width=110, on_click=toggle_playback)
        day = first_day
        if first_day < last_day:
            day = st.slider("Day", first_day, last_day, key=day_key, format="ddd D MMM", label_visibility="collapsed")
        st.header(format_date(day, weekday=True), anchor=False, width=350, text_alignment="right")
    _show_day(site, prediction, first_day, day, last_day)
    state.rendered_day = day if is_playing else None


def _show_day(site: Site, prediction: Prediction, first_day: date, day: date, last_day: date) -> None:
    meter = prediction.meter
    replay, y_title = replay_day(site, prediction, day), format_axis_title(site.meters[meter])
    incidents = [incident for incident in replay.incidents if incident.end.date() >= first_day]
    rows = replay.rows[["observed"]] if site.meters[meter].role in OUTPUT_ROLES else replay.rows
    figure = plot_replay(rows, incidents, (first_day, day, last_day), site.timezone, y_title)
    show_chart(figure, f"{site.get_display_name(meter)} up to {format_date(day)}", "replay")
    with st.container():
        for incident in incidents:
            _show_incident(site, incident, day)
        if not incidents:
            st.success("No incident so far.", icon=":material/check_circle:")


def _show_incident(site: Site, incident: Incident, day: date) -> None:
    title, text = describe_incident(incident, site.get_display_name)
    body = f"Raised on {format_date(incident.raised)} at {incident.raised:%H:%M}. {text}"
    status = "Not waste" if incident.explanation else describe_replay_status(incident, day)
    if incident.is_urgent and incident.is_open:
        status = "Urgent"
    show_alert, icon = _STATUS_ALERTS[status]
    show_alert(escape_markdown(body), title=escape_markdown(f"{status} · {title}"), icon=f":material/{icon}:")
