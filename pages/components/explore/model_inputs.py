"""Inputs for the model settings. Each takes a value and a widget key prefix, and returns the edited value."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.domain.regressors import REGRESSORS
from core.domain.settings import FEATURES, OUTPUT_HOURS, RESOLUTIONS_MINUTES, Descent, Forest, Settings, Windows
from core.features.dataset import TableSettings
from core.formatting import format_hours
from core.reporting.charts.windows import plot_windows
from pages import session
from pages.components.text import escape_markdown

T = TypeVar("T")
SettingsT = TypeVar("SettingsT", Settings, TableSettings)


def create_popover(label: str, icon: str, width: int = 380) -> DeltaGenerator:
    return st.popover(label, icon=f":material/{icon}:", size="medium").container(width=width)


def select_segment(label: str, labels: Mapping[T, str], value: T, key: str) -> T:
    return st.segmented_control(
        label,
        labels,
        default=value,
        required=True,
        format_func=labels.__getitem__,
        key=key,
        label_visibility="collapsed",
    )


def show_reason(reason: str | None, description: str = "") -> None:
    """Show why the preceding input is disabled or, if `reason` is None, its `description`."""
    if reason or description:
        st.caption(f"Not used. {escape_markdown(reason)}" if reason else description)


def select_model(model: str, key: str) -> str:
    labels = {name: spec.label for name, spec in REGRESSORS.items()}
    return select_segment("Kind of model", labels, model, f"{key} model")


def edit_hyperparameters(settings: SettingsT, key: str) -> SettingsT:
    """Edit the parameter group of the regressor `settings.model`."""
    group = REGRESSORS[settings.model].parameter_group
    if group == "forest":
        return replace(settings, forest=_edit_forest(settings.forest, key))
    if group == "descent":
        return replace(settings, descent=_edit_descent(settings.descent, key))
    st.caption("This model has no settings.")
    return settings


def edit_features(features: frozenset[str], unavailable: Mapping[str, str], key: str) -> frozenset[str]:
    """Disable each `unavailable` feature with its reason. It stays selected for when it is available again."""
    selected, grid = set(), st.grid(3, min_column_width=190)
    for name, (label, description) in FEATURES.items():
        with grid.container(gap=None):
            if st.checkbox(label, name in features, f"{key} {name}", disabled=name in unavailable):
                selected.add(name)
            show_reason(unavailable.get(name), description)
    return frozenset(selected)


def select_resolution(minutes: int, reason: str | None, key: str) -> int:
    labels = {each: format_hours(each // 60) if each >= 60 else f"{each} minutes" for each in RESOLUTIONS_MINUTES}
    label, index = "Resolution of past readings", RESOLUTIONS_MINUTES.index(minutes)
    selected = st.selectbox(
        label, labels, index, labels.__getitem__, f"{key} resolution", disabled=bool(reason), width=240
    )
    show_reason(reason, "Past readings are averaged to this.")
    return selected


def edit_windows(windows: Windows, key: str, reasons: Mapping[str, str]) -> Windows:
    """Disable each field of `windows` that is in `reasons`."""
    diagram = st.container()
    tooltip, days = "How much of its own recent history the model sees. With 0 it sees none.", windows.input_hours / 24
    input_days = st.number_input(
        "Input window (days)", 0.0, 84.0, days, 1.0, "%g", f"{key} input", tooltip, disabled="input_hours" in reasons
    )
    show_reason(reasons.get("input_hours"))
    tooltip = "The newest readings, which are hidden so that a lasting fault is not taken for normal."
    gap_hours = st.number_input(
        "Gap (hours)", 0, 672, windows.gap_hours, 24, key=f"{key} gap", help=tooltip, disabled="gap_hours" in reasons
    )
    show_reason(reasons.get("gap_hours"))
    tooltip = "How much is predicted at once. Whole days start at local midnight."
    index = OUTPUT_HOURS.index(windows.output_hours)
    output_hours = st.selectbox(
        "Output window", OUTPUT_HOURS, index, format_hours, f"{key} output", tooltip, disabled="output_hours" in reasons
    )
    show_reason(reasons.get("output_hours"))
    edited = Windows(round(input_days * 24), gap_hours, output_hours)
    description = "The input window, then the gap, then the output window"
    diagram.plotly_chart(plot_windows(edited), key=f"{key} diagram", config={"staticPlot": True}, alt=description)
    if gap_hours < 24:
        st.caption(":material/warning: With so short a gap, any model looks accurate and misses lasting faults.")
    return edited


def _initialize_optional(key: str, value: float | None) -> str:
    """Give the widget `key` its first `value` and return `key`. Only an input whose default is None can be emptied."""
    widget = session.WidgetKey[float | None](key)
    widget.set(widget.value if widget.exists() else value)  # in every run, since a closed popover does not receive it
    return key


def _edit_forest(forest: Forest, key: str) -> Forest:
    with st.grid(2, min_column_width=150):
        tooltip = "More trees are steadier, and slower."
        trees = st.number_input("Trees", 1, 1000, forest.trees, key=f"{key} trees", help=tooltip)
        tooltip, depth_limit = "The most questions that a tree may ask.", max(100, forest.max_depth or 0)
        depth_key = _initialize_optional(f"{key} depth", forest.max_depth)
        max_depth = st.number_input("Depth", 1, depth_limit, None, key=depth_key, placeholder="No limit", help=tooltip)
        tooltip = "The fewest rows behind an answer."
        min_leaf_rows = st.number_input("Leaf size", 1, None, forest.min_leaf_rows, key=f"{key} leaf", help=tooltip)
        tooltip = "The same seed gives the same forest."
        seed = st.number_input("Seed", 0, 2**31 - 1, forest.seed, key=f"{key} seed", help=tooltip)
    tooltip = "The share of the columns that each split may choose from, rounded down to whole columns."
    features_per_split = st.slider(
        "Features per split", 0.05, 1.0, max(forest.features_per_split, 0.05), 0.05, "percent", f"{key} split", tooltip
    )
    return Forest(trees, max_depth, min_leaf_rows, features_per_split, seed)


def _edit_descent(descent: Descent, key: str) -> Descent:
    with st.grid(2, min_column_width=150):
        tooltip = "The size of each step. Left empty, it is 0.1, or less where that would diverge."
        rate_key = _initialize_optional(f"{key} rate", descent.learning_rate)
        rate = st.number_input(
            "Learning rate", 1e-9, None, None, 0.01, "%g", rate_key, tooltip, placeholder="Automatic"
        )
        tooltip = "How many steps to take."
        iterations = st.number_input("Iterations", 1, 100_000, descent.iterations, 25, key=f"{key} steps", help=tooltip)
    return Descent(rate, iterations)
