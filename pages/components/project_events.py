"""A project's non-routine events: those recorded, those that incidents suggest, and a form for others."""

from dataclasses import replace

import streamlit as st

from core.domain.project import MAX_DATE, MIN_DATE, NonRoutineEvent
from core.errors import require
from core.reporting.savings import describe_event, format_date_range
from core.savings.events import suggest_events
from core.savings.project_savings import ProjectSavings
from core.service.projects import save_project
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.project_form import can_change_projects
from pages.components.summaries import paginate
from pages.components.text import escape_markdown

_FIELDS = {"note": "Note", "event_dates": "First day and Last day", "daily_change": "Extra use a day"}


def show_events(result: ProjectSavings) -> None:
    events = result.project.events
    st.caption("Changes that are due to neither the works nor the weather. Each is in the report, with its note.")
    for index, event in enumerate(events):
        with st.container(border=True, horizontal=True, vertical_alignment="center"), catch_errors():
            _show_event(result, event, describe_event(event, _get_unit(result, event)))
            if can_change_projects() and st.button("Remove", f"remove event {index}"):
                _save_events(result, (*events[:index], *events[index + 1 :]), "Removed the event.")
    if can_change_projects() and result.meters and st.button("Add an event", icon=":material/add:"):
        _show_event_dialog(result, None)

    st.subheader("Suggested by incidents", anchor=False)
    service = context.get_evaluated_service() if result.site.meters else context.get_service()
    records = [record for meter in result.meters for record in service.list_incident_records(meter)]
    if not (suggestions := suggest_events(result, records)):
        st.caption("No incident in either period is large enough to matter.")
    rows = st.container()
    for index, event in paginate(list(enumerate(suggestions)), 8, "suggestions"):
        with rows.container(border=True, horizontal=True, vertical_alignment="center"):
            size = describe_event(event, _get_unit(result, event)).removeprefix("Adjusted for ")
            _show_event(result, event, "Unreliable readings" if event.daily_change is None else size)
            if can_change_projects() and st.button("Exclude or adjust", f"suggestion {index}"):
                _show_event_dialog(result, event)


def _get_unit(result: ProjectSavings, event: NonRoutineEvent) -> str:
    return result.meters[event.meter].meter.unit if event.meter in result.meters else ""


def _show_event(result: ProjectSavings, event: NonRoutineEvent, treatment: str) -> None:
    details = f"{result.site.get_display_name(event.meter)}, {format_date_range(event.first, event.last)}. {treatment}."
    st.markdown(f"**{escape_markdown(event.note)}**  \n{escape_markdown(details)}", width="stretch")


@st.dialog("Non-routine event")
def _show_event_dialog(result: ProjectSavings, suggestion: NonRoutineEvent | None) -> None:
    meters = [suggestion.meter] if suggestion else list(result.meters)
    meter = st.selectbox("Meter", meters, format_func=result.site.get_display_name)
    with st.grid(2, min_column_width=140):
        first = st.date_input("First day", suggestion.first if suggestion else None, MIN_DATE, MAX_DATE)
        last = st.date_input(
            "Last day", suggestion.last if suggestion else None, MIN_DATE, MAX_DATE, help="Empty if permanent."
        )
    daily_change = suggestion.daily_change if suggestion else None
    treatment = st.radio("Treatment", ["Exclude these days", "Adjust"], int(daily_change is not None), horizontal=True)
    if treatment == "Adjust":
        label = f"Extra use a day, in {result.meters[meter].meter.unit}"
        daily_change = st.number_input(label, value=daily_change and round(daily_change, 2), help="Negative for less.")
    note = st.text_input("Note", suggestion.note if suggestion else "", placeholder="What happened, for the auditor")
    with catch_errors(_FIELDS):
        if st.button("Save", type="primary"):
            require(first, "event_dates", "given", "empty")
            require(treatment != "Adjust" or daily_change is not None, "daily_change", "a number", "empty")
            assert first
            event = NonRoutineEvent(meter, first, last, note.strip(), daily_change if treatment == "Adjust" else None)
            _save_events(result, (*result.project.events, event), "Saved the event.")


def _save_events(result: ProjectSavings, events: tuple[NonRoutineEvent, ...], message: str) -> None:
    save_project(context.get_service(), replace(result.project, events=events), replacing=result.project)
    rerun_with_toast(message)
