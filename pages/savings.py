"""The Savings page: whether works saved what was promised, and what could be proved before them."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd
import streamlit as st

from core.domain.project import Project
from core.formatting import format_unit
from core.reporting import savings
from core.reporting.charts.savings import plot_against_baseline, plot_cumulative_savings
from core.reporting.savings_report import render_savings_report
from core.savings.meter_savings import OK
from core.savings.project_savings import ProjectSavings
from core.savings.tables import tabulate_savings, tabulate_weekly_use
from core.savings.valuation import CO2, COST
from core.service.projects import list_projects, measure_latest_baselines, measure_projects
from pages.components import context
from pages.components.charts import show_chart, show_csv_download
from pages.components.links import show_page_link
from pages.components.project_events import show_events
from pages.components.project_form import PROJECT, can_change_projects, list_consumption_meters, show_project_dialog
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.summaries import show_key_figures
from pages.components.tabs import show_open_tab
from pages.components.text import escape_markdown

service, config = context.get_service(), context.get_config()
projects = {project.name: project for project in list_projects(service)}


def show_facts(facts: Mapping[str, str]) -> None:
    rows = pd.Series({escape_markdown(label): escape_markdown(value) for label, value in facts.items()})
    st.table(rows, border="horizontal", hide_header=True)


def select_project() -> Project | None:
    """Show the toolbar's selector and buttons, and return the project in the URL or the latest."""
    names, project = list(projects), None
    if names:
        index = names.index(linked) if (linked := PROJECT.get() or "") in projects else 0
        project = projects[st.selectbox("Project", names, index, label_visibility="collapsed", width=300)]
        if project.name != names[index]:
            PROJECT.set(project.name)
            st.rerun()
    if can_change_projects():
        if project and st.button("Edit", icon=":material/edit:"):
            show_project_dialog(project)
        if st.button("New project", icon=":material/add:", type="secondary" if project else "primary"):
            show_project_dialog()
    return project


def show_result(result: ProjectSavings) -> None:
    if main_measure := savings.get_main_measure(result):
        labels = {unit: format_unit(unit) for unit in result.units} | {COST: "Cost", CO2: "CO₂"}
        measures = [measure for measure in labels if result.sum_savings(measure)]
        with st.card(title := "Avoided since the works"):
            measure = st.segmented_control(
                "Measure",
                measures,
                default=main_measure,
                required=True,
                format_func=labels.__getitem__,
                label_visibility="collapsed",
            )
            y_title = {COST: config.prices.currency, CO2: "kg CO₂"}.get(measure, labels[measure])
            cost = result.project.cost if measure == COST else None
            show_chart(plot_cumulative_savings(result.accumulate_savings(measure), y_title, cost), title)
    for name, each in result.meters.items():
        if each.baseline:
            with st.card(escape_markdown(config.get_display_name(name))):
                min_saving = {"Smallest provable saving": savings.describe_min_provable_saving(each)}
                show_facts(savings.summarize_meter(each) if each.status == OK else min_saving)
    for caveat in savings.list_caveats(result):
        st.caption(escape_markdown(caveat))


def show_baselines(result: ProjectSavings) -> None:
    for name, each in result.meters.items():
        with st.card(escape_markdown(label := config.get_display_name(name))):
            if len(weekly := tabulate_weekly_use(each)):
                figure = plot_against_baseline(weekly, result.project, f"{format_unit(each.meter.unit)} a day")
                show_chart(figure, f"{label} against its baseline", f"baseline {name}")
            show_facts(savings.summarize_baseline(each) or {"Refused": each.status})
    st.caption(
        "Contracts often name ASHRAE Guideline 14's interval. It ignores a building's own change from year to year, so "
        "it holds the truth far less often than 90% of the time."
    )


def show_all_projects() -> None:
    results = measure_projects(service)
    rows = [{"Project": each.project.name} | savings.summarize_project(each) for each in results]
    st.dataframe(pd.DataFrame(rows), hide_index=True, placeholder="")
    tables = (tabulate_savings(each).assign(project=each.project.name) for each in results)
    show_csv_download("Download", partial(pd.concat, list(tables)), "savings.csv")


def show_provable_savings() -> None:
    st.caption("The smallest saving that a year of readings after the works could tell from a building's own change.")
    if not (buildings := config.group_by_building(list_consumption_meters())):
        show_page_link("data", "Add readings or bills", "upload_file")
        return
    building = st.selectbox("Works planned in", sorted(buildings), key="planned", bind="query-params", width=300)
    results = measure_latest_baselines(service, buildings[building])
    show_facts(
        {config.get_display_name(each.plan.meter): savings.describe_min_provable_saving(each) for each in results}
    )
    st.caption("A saving of just that size is proved half of the time. For a smaller one, measure at a sub-meter.")


show_sub_meter_prompt()
toolbar = st.container(horizontal=True, vertical_alignment="center")
with toolbar:
    project = select_project()
if project is None:
    st.info("No project is recorded yet. Add one with its meters and the dates of the works, to measure what it saved.")
    st.subheader("Before the works", anchor=False)
    show_provable_savings()
    st.stop()

with st.container():
    if PROJECT.get() not in (None, project.name):
        PROJECT.clear()  # it may be a real name, which must not stay in the URL while names are hidden
        if not context.is_anonymized():
            st.warning("The linked project is not at this site, so this is the latest.", icon=":material/link_off:")
    with st.spinner("Measuring the savings"):
        [result] = measure_projects(service, [project])
    st.write(escape_markdown(savings.describe_result(result)))
    for meter, reason in result.refusals.items():
        st.warning(escape_markdown(f"{config.get_display_name(meter)}: {reason}"), icon=":material/block:")
    show_key_figures(savings.build_savings_figures(result))
report = partial(render_savings_report, result)
toolbar.download_button(
    "Auditor's report", report, "savings.html", "text/html", on_click="ignore", icon=":material/download:"
)
views: dict[str, Callable[[], None]] = {
    "Result": partial(show_result, result),
    "Baseline": partial(show_baselines, result),
    "Events": partial(show_events, result),
    "All projects": show_all_projects,
    "Before the works": show_provable_savings,
}
show_open_tab(views, "view")
