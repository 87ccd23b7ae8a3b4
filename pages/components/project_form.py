"""Adding, editing and deleting a project."""

from dataclasses import replace
from datetime import date

import streamlit as st

from core.domain.meter import OUTPUT_ROLES, MeterSummary
from core.domain.project import MAX_DATE, MAX_NAME_LENGTH, MIN_DATE, Project
from core.errors import require
from core.formatting import format_unit
from core.savings.plan import select_top_level_meters
from core.service.bills import list_billed_meters
from core.service.projects import create_project_for_works, delete_project, find_project_for_works, save_project
from pages import session
from pages.components import context
from pages.components.links import show_page_link
from pages.components.messages import catch_errors, rerun_with_toast

PROJECT = session.QueryParameter("project")
_FIELDS = {
    "name": "Name",
    "meters": "Meters",
    "works": "Works began",
    "promised_saving": "Promised saving",
    "baseline": "Baseline",
    "reporting": "Reporting period",
}


def can_change_projects() -> bool:
    return context.can_decide() or not context.is_stored()


def list_consumption_meters() -> dict[str, MeterSummary]:
    """Return the meters with readings or bills on which savings can be measured."""
    service = context.get_service()
    meters = list_billed_meters(service) | service.list_meters()
    return {name: meter for name, meter in meters.items() if meter.role not in OUTPUT_ROLES}


def show_create_project_button(
    name: str, meters: tuple[str, ...], finished_on: date, promised_saving: float, key: str
) -> None:
    """Show a button that makes a project of finished works and opens it, or a link if that project exists.

    `promised_saving` is yearly, in the unit of the first of `meters`.
    """
    service = context.get_service()
    if project := find_project_for_works(service, meters, finished_on):
        show_page_link("savings", "See the saving", "savings", project=project.name)
    elif can_change_projects() and st.button("Measure the saving", key, icon=":material/savings:"):
        with catch_errors():
            unit = list_consumption_meters()[meters[0]].unit
            project = create_project_for_works(service, name, meters, finished_on, promised_saving, unit)
            st.switch_page("pages/savings.py", query_params={PROJECT.name: project.name})  # bound parameters carry over


@st.dialog("Project", width="medium")
def show_project_dialog(old: Project | None = None) -> None:
    """Add a project, or edit `old`."""
    config, meters = context.get_config(), list_consumption_meters()
    name = st.text_input("Name", old.name if old else "", MAX_NAME_LENGTH, placeholder="LED lighting")
    buildings = config.group_by_building(meters)
    building = None if old else st.selectbox("Building", sorted(buildings), None, help="Selects its main meters.")
    default = old.meters if old else select_top_level_meters(config, buildings.get(building or "", []))
    options = list(dict.fromkeys([*meters, *default]))
    selected = st.multiselect("Meters", options, default, config.get_display_name, help="Those that the works affect.")
    with st.grid(2, min_column_width=160):
        start = st.date_input("Works began", old.works_start if old else None, MIN_DATE, MAX_DATE)
        end = st.date_input("Works ended", old.works_end if old else None, MIN_DATE, MAX_DATE)
        promise = st.number_input(
            "Promised saving, a year", 0.0, value=_to_float(old.promised_saving if old else None), format="%.2f"
        )
        units = [*dict.fromkeys(meters[each].unit for each in selected if each in meters), "%", "cost"]
        index = units.index(old.promised_unit) if old and old.promised_unit in units else 0
        labels = {"%": "% of use", "cost": config.prices.currency}
        unit = st.selectbox("In", units, index, lambda each: labels.get(each, format_unit(each)))
        cost = st.number_input("Cost of the works", 0.0, value=_to_float(old.cost if old else None), format="%.2f")
    with st.expander("Periods set by a contract"):
        st.caption("By default, the baseline is the year before the works, and every later day is reported.")
        baseline = st.date_input("Baseline", [*old.baseline] if old and old.baseline else [], MIN_DATE, MAX_DATE)
        reporting = st.date_input(
            "Reporting period", [*old.reporting] if old and old.reporting else [], MIN_DATE, MAX_DATE
        )

    buttons = st.container(horizontal=True)
    with catch_errors(_FIELDS):
        if buttons.button("Save", type="primary"):
            require(start, "works", "dated", "undated")
            assert start
            events = tuple(event for event in (old.events if old else ()) if event.meter in selected)
            project = Project(name.strip(), tuple(selected), start, end or start, cost, promise, unit, events=events)
            project = replace(project, baseline=baseline or None, reporting=reporting or None)  # type: ignore[arg-type]
            save_project(context.get_service(), project, replacing=old)
            PROJECT.set(project.name)
            rerun_with_toast("Saved the project.")
        if old and buttons.popover("Delete").button("Delete the project and its events"):
            delete_project(context.get_service(), old)
            PROJECT.clear()
            rerun_with_toast("Deleted the project.")


def _to_float(value: float | None) -> float | None:
    return None if value is None else float(value)
