"""Accuracy metrics of one model, and the verdict, chart and tables of a comparison."""

import math
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from core.evaluation.comparison import describe_comparison, summarize_comparison
from core.evaluation.metrics import METRICS
from core.evaluation.runs import Run
from core.reporting.charts.comparison import plot_metric_changes, plot_run_times, plot_seed_ranges
from pages.components.charts import show_chart, show_csv_download
from pages.components.text import escape_markdown

_LINE_BREAK = "  \n"
_VERDICT_LABELS = {
    "better": ":green[:material/thumb_up: better]",
    "worse": ":red[:material/thumb_down: worse]",
    "no clear difference": ":gray[no clear difference]",
    "too little data": ":gray[too little data]",
    "reference": ":gray[reference]",
}


def show_comparison(report: pd.DataFrame, runs: Sequence[Run], unit: str, list_name: str) -> None:
    """Show `report`, the `Comparison.build_report` of `runs`, the list `list_name`."""
    labels = {name: METRICS[name].label for name in report["metric"]}
    with st.container(border=True):
        headline = st.container()
        name = st.segmented_control(
            "Metric",
            labels,
            default="rmse",
            required=True,
            format_func=labels.__getitem__,
            key="metric",
            bind="query-params",
            persist_state="page",
            label_visibility="collapsed",
        )
        rows, metric = report[report["metric"] == name], METRICS[name]
        if summary := summarize_comparison(report, name, runs):
            headline.markdown(f"**{escape_markdown(summary)}**")
        headline.markdown(escape_markdown(describe_comparison(report, name)))
        title = f"{metric.label}, {unit}" if unit and metric.has_unit else metric.label
        number_format = _get_number_format(rows)
        if len(rows) > 1:
            show_chart(plot_metric_changes(rows, f"Change in {title}", f"+{number_format}"), "change by run")
        changes = _format_intervals(rows[["change", "change_low", "change_high"]], f"+{number_format}")
        columns = {
            "Run": rows["run"].map(escape_markdown),
            escape_markdown(title): _format_intervals(rows[["value", "low", "high"]], number_format),
            "Change": changes.mask(rows["verdict"] == "reference", ""),
            "Verdict": rows["verdict"].map(_VERDICT_LABELS),
        }
        st.table(pd.DataFrame(columns), hide_index=True, border="horizontal")
        st.caption(f"{metric.description} Bars and brackets are 95% intervals, from resampling whole weeks and seeds.")
        show_csv_download("Download the evidence", lambda: report, f"comparison, {list_name.lower()}.csv")

    with st.expander("Spread across seeds, and time taken", expanded=list_name == "Number of trees"):
        left, right = st.columns(2)
        with left:
            show_chart(plot_seed_ranges(rows, f"{title}, by seed", number_format), "spread across seeds")
        with right:
            show_chart(plot_run_times(rows), "time taken")
    with st.expander("Every metric"):
        cells = {label: _format_cells(report[report["metric"] == name]) for name, label in labels.items()}
        st.table(pd.DataFrame(cells, rows["run"].map(escape_markdown).rename("Run")), border="horizontal")


def _format_cells(rows: pd.DataFrame) -> list[str]:
    intervals = _format_intervals(rows[["value", "low", "high"]], _get_number_format(rows), _LINE_BREAK)
    return list(intervals + _LINE_BREAK + rows["verdict"].map(_VERDICT_LABELS))


def _get_number_format(rows: pd.DataFrame) -> str:
    """Return a format specifier for the `rows` of one metric, valid in both Python and Plotly."""
    metric, min_value = rows["metric"].iloc[0], rows["value"].min()
    if METRICS[metric].has_unit:
        return f",.{sum(min_value < limit for limit in (1000, 100, 10, 1, 0.1, 0.01))}f"
    return ".3f" if metric == "r2" else ".1%"


def _format_intervals(rows: pd.DataFrame, number_format: str, separator: str = " ") -> pd.Series:
    """Format `rows`, whose three columns are a value and its lower and upper bounds."""

    def format_interval(value: float, low: float, high: float) -> str:
        if pd.isna(value) or pd.isna(low):
            return "n/a" if pd.isna(value) else f"{value:{number_format}}"
        return f"{value:{number_format}}{separator}:gray[({low:{number_format}} to {high:{number_format}})]"

    return pd.Series([format_interval(*row) for row in rows.to_numpy()], rows.index)


def show_scorecard(scores: pd.DataFrame, unit: str = "") -> None:
    """Show `scores`, which is indexed by the keys of `METRICS`."""
    measures = [f"**{METRICS[name].label}** :small[:gray[{METRICS[name].description}]]" for name in scores.index]
    columns = {
        heading: [_format_metric(str(name), value, unit) for name, value in values.items()]
        for heading, values in scores.items()
    }
    st.table(pd.DataFrame({"Measure": measures, **columns}), hide_index=True, border="horizontal")


def show_stages(stages: pd.DataFrame) -> None:
    """Show the result of `score_stages`."""
    with st.card("What each stage adds", caption="Each row includes the rows above it.", height="content"):
        columns = {
            "Stage": stages.index,
            "CV(RMSE)": [_format_metric("cv_rmse", value, "") for value in stages["cv_rmse"]],
            "Change in the error": [f"{-gain:+.1%}" if math.isfinite(gain) else "" for gain in stages["gain"]],
        }
        st.table(pd.DataFrame(columns), hide_index=True, border="horizontal")


def describe_scorecard(scores: pd.DataFrame, unit: str) -> str:
    """Return a Markdown summary of the `scorecard` result `scores`."""
    model, baseline = scores["model"], scores["last_week"]
    if not math.isfinite(model["mae"]):
        return "No reading is left to judge. Under **Dates**, learn up to an earlier day to see how good the model is."
    sentence = f"The model is off by **{_format_metric('mae', model['mae'], unit)}** a reading on average"
    if baseline["mae"] > 0:
        change = model["mae"] / baseline["mae"] - 1
        sentence += f", **{abs(change):.0%} {'more' if change > 0 else 'less'}** than guessing the same time last week"
    return f"{sentence}. Its band holds **{model['coverage']:.0%}** of the readings."


def _format_metric(name: str, value: float, unit: str) -> str:
    if not math.isfinite(value):
        return "n/a"
    if METRICS[name].has_unit:
        return escape_markdown(f"{value:,.0f} {unit}" if value >= 99.95 else f"{value:#.3g} {unit}")
    return f"{value:.3f}" if name == "r2" else f"{value:.1%}"
