"""The subject of the Diagnostics, Compare and Forecast views: the current meter or the current table."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import pandas as pd
import streamlit as st

from core.domain.settings import Settings
from core.evaluation.experiment import Experiment
from core.evaluation.meter_study import MeterStudy
from core.evaluation.runs import Run
from core.evaluation.study import Study
from core.formatting import format_date
from core.io.weather.open_meteo import ATTRIBUTION
from core.reporting.charts.prediction import plot_prediction
from core.service.cache import Progress, compute_digest
from pages import session
from pages.components import context, model_context
from pages.components.cache import compute_cached
from pages.components.charts import show_chart
from pages.components.explore import table_inputs, table_state
from pages.components.explore.library import show_table_experiments
from pages.components.explore.model_toolbar import show_model_toolbar
from pages.components.overrides_notice import show_overrides_notice
from pages.components.text import escape_markdown, format_axis_title

T = TypeVar("T")
_SUBJECT_KIND = session.WidgetKey[str]("about shown")
_PLOTTED_COLUMNS = ("observed", "predicted", "lower", "upper", "day_type")
_VIEW_ICONS = {"Diagnostics": "troubleshoot", "Compare": "balance", "Forecast": "trending_up"}


@dataclass(frozen=True)
class StudyContext:
    study: Study
    name: str
    data_key: str
    """A cache key for the data, independent of the settings."""
    quantity: str
    """The axis title for a reading."""
    unit: str = ""
    temperature_title: str = "Outdoor temperature, °C"

    @property
    def is_table(self) -> bool:
        return not isinstance(self.study, MeterStudy)

    def get_experiment(self) -> Experiment:
        return (table_state.get_experiment if self.is_table else model_context.get_experiment)()

    def set_experiment(self, experiment: Experiment) -> None:
        (table_state.set_experiment if self.is_table else model_context.set_experiment)(experiment)

    def compute_cached(self, key: Hashable, compute: Callable[[Progress], T], label: str) -> T:
        return compute_cached((key, self.data_key, self.study.settings), compute, label)


def select_study(caption: str, fixed: Mapping[str, str] | None = None, with_prediction: bool = False) -> StudyContext:
    """Show the selector and the settings, with those in `fixed` disabled. `with_prediction` reuses the cached one."""
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = _select_subject_kind()
        if kind == "Meter":
            st.caption(caption)
        else:
            target = table_state.get_choices().target
            label = f"{target} in {table_state.get_file().name}" if target else "Pick your table's target first"
            st.page_link(
                "pages/table.py",
                label=escape_markdown(label),
                icon=":material/table_chart:",
                query_params=get_link_query(),
            )
            show_table_experiments()
    if kind == "Table":
        if not table_state.get_choices().target:
            st.stop()
        table_inputs.show_settings_inputs(fixed)
        return get_table_context()
    with st.container(horizontal=True, gap="xsmall"):
        show_model_toolbar(fixed)
    with st.container():
        show_overrides_notice()
    return _get_meter_context(with_prediction)


def _select_subject_kind() -> str:
    """Mirror `?about=`. A widget with `bind` would stop updating the URL once it has moved to another tab."""
    _SUBJECT_KIND.set("Table" if session.ABOUT.get() == "Table" else "Meter")
    return (
        st.segmented_control(
            "About",
            ["Meter", "Table"],
            required=True,
            key=_SUBJECT_KIND,
            on_change=lambda: session.ABOUT.set(_SUBJECT_KIND.value),
            label_visibility="collapsed",
        )
        or "Meter"
    )


def _get_meter_context(with_prediction: bool) -> StudyContext:
    site, name = model_context.get_site(), context.get_meter_name()
    study = MeterStudy(
        site, name, model_context.get_settings(), model_context.get_prediction(name) if with_prediction else None
    )
    meter, data_key = site.meters[name], f"{compute_digest(site)} {name}"
    return StudyContext(study, site.get_display_name(name), data_key, format_axis_title(meter), meter.unit)


def get_table_context() -> StudyContext:
    choices = table_state.get_choices()
    study, target, temperature = table_state.load_study(), choices.target or "", choices.temperature or ""
    return StudyContext(study, target, table_state.get_data_key(), target, temperature_title=temperature)


def activate_run(run: Run) -> None:
    """Make the Explore pages use the settings and holidays of `run`."""
    settings = run.selected_settings or run.settings
    if isinstance(settings, Settings):
        model_context.set_overrides(replace(model_context.get_overrides(), calendar=run.overrides))
        model_context.override_settings(settings)
    else:
        table_state.set_choices(replace(table_state.get_choices(), settings=settings))
        table_state.INPUTS.reset()


def get_link_query(**parameters: str) -> dict[str, str]:
    """Return the query of a link to another Explore page, with which a new tab gets this tab's experiments."""
    digests = {each.name: digest for each in (session.EXPERIMENT, session.TABLE) if (digest := each.get())}
    return context.build_query(**parameters, **digests)


def show_weather_credit(subject: StudyContext) -> None:
    """Open-Meteo's licence requires this wherever its data is shown."""
    if not subject.is_table and context.get_config().location:
        st.caption(f"[{ATTRIBUTION}](https://open-meteo.com/)")


def show_table_links() -> None:
    st.space("stretch")
    for view, icon in _VIEW_ICONS.items():
        query = get_link_query(view=view, about="Table")
        st.page_link("pages/model.py", label=view, icon=f":material/{icon}:", query_params=query)


def show_series_chart(rows: pd.DataFrame, y_title: str, name: str) -> None:
    """Plot the predictions in `rows` for one selected series, by default the one with the largest total."""
    series_names = list(rows.groupby("series")["predicted"].sum().sort_values(ascending=False).index)
    if len(series_names) > 1:
        series = st.selectbox("Series shown", series_names, label_visibility="collapsed", width=250)
        rows = rows[rows["series"] == series]
    if rows["time"].duplicated().mean() > 0.1:
        st.caption("Many rows share their time, so this shows their mean. Select a series column to tell them apart.")
        rows = rows.groupby("time", as_index=False).agg(
            {name: "first" if name == "day_type" else "mean" for name in _PLOTTED_COLUMNS if name in rows}
        )
    # Labelling the wall-clock times as UTC makes the chart show them unchanged.
    frame = rows.set_index(pd.DatetimeIndex(rows["time"], tz="UTC")).sort_index(kind="stable")
    show_chart(plot_prediction(frame, "UTC", y_title), name)


def format_period(rows: pd.DataFrame) -> str:
    return f"{format_date(rows['time'].min(), short=True)} to {format_date(rows['time'].max(), short=True)}"
