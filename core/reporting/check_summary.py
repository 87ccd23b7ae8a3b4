"""The text output of `check`: a summary of bounded length, and the complete notes."""

import textwrap
from collections.abc import Sequence

import pandas as pd

from ..evaluation.metrics import METRICS, compute_coverage, compute_metrics
from ..formatting import format_count
from ..result import Result

NOTES_FILE_NAME = "notes.txt"
_METRIC_NAMES = ["cv_rmse", "mape", "median_ape", "coverage"]
_MAX_TABLE_ROWS = 6
_MAX_NOTE_COUNT = 4
_MAX_LINE_LENGTH = 240


def format_check_output(result: Result, findings: Sequence[str]) -> tuple[str, str]:
    """Return the summary, and the text of the notes file. `findings` are those from reading the files."""
    metrics, notes = _compute_meter_metrics(result), [*findings, *result.notes]
    failures = f" Not checked: {_join_names(list(result.failures))}." if result.failures else ""
    counts = f"Meters checked: {len(result.predictions):,}.{failures} Incidents: {len(result.incidents):,}."
    summary = [*_select_notes(result, notes), "", _format_metrics(_summarize_metrics(metrics)), "", counts]
    details = [counts, "", _format_metrics(metrics), "", *notes]
    return "\n".join(summary).strip("\n"), "\n".join(details).strip("\n") + "\n"


def _compute_meter_metrics(result: Result) -> pd.DataFrame:
    metrics = {}
    for name, prediction in result.predictions.items():
        rows = prediction.judged[["observed", "predicted", "lower", "upper"]].dropna(subset="observed")
        metrics[name] = compute_metrics(rows["observed"], rows["predicted"]) | {"coverage": compute_coverage(rows)}
    return pd.DataFrame(metrics.values(), list(metrics))[_METRIC_NAMES]


def _summarize_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return `metrics` if it is short, and otherwise its medians and the meters with the extreme CV(RMSE)."""
    if len(metrics) <= _MAX_TABLE_ROWS:
        return metrics
    rows = {f"Median of {len(metrics):,} meters": metrics.median()}
    if not (errors := metrics["cv_rmse"].dropna()).empty:
        for label, name in (("Best", errors.idxmin()), ("Worst", errors.idxmax())):
            rows[f"{label}: {name}"] = metrics.loc[[name]].iloc[0]
    return pd.DataFrame(rows).T


def _format_metrics(metrics: pd.DataFrame) -> str:
    table = metrics.rename(columns=lambda name: METRICS[name].label).rename_axis(columns="Evaluation period")
    return table.to_string(float_format="{:.1%}".format, na_rep="-", col_space=9)


def _select_notes(result: Result, notes: Sequence[str]) -> list[str]:
    """Return all of a few `notes`. Of many, return the first that apply to a whole file or site, or to a failure."""
    shown = notes
    if len(notes) > _MAX_NOTE_COUNT:
        shown = [note for note in notes if result.site.meters.keys().isdisjoint(_list_prefixes(note))]
        shown = [*dict.fromkeys([*shown, *(failure.message for failure in result.failures.values())])]
    lines = [textwrap.shorten(note, _MAX_LINE_LENGTH, placeholder=" ...") for note in shown[:_MAX_NOTE_COUNT]]
    if hidden_count := len(notes) - len(lines):
        lines.append(f"See {NOTES_FILE_NAME} for {format_count(hidden_count, 'more note' if lines else 'note')}.")
    return lines


def _list_prefixes(note: str) -> list[str]:
    """Return the candidates for the meter in "[file: ]meter: text". A meter's name may itself contain ": "."""
    parts = note.split(": ")
    return [": ".join(parts[start:end]) for start in (0, 1) for end in range(start + 1, len(parts))]


def _join_names(names: Sequence[str]) -> str:
    hidden_count = len(names) - _MAX_TABLE_ROWS
    return ", ".join(names[:_MAX_TABLE_ROWS]) + f" and {hidden_count:,} more" * (hidden_count > 0)
