"""The in-sample and holdout metrics of a table's model, as JSON values and as text."""

from typing import Any

import pandas as pd

from ..domain.regressors import get_regressor_spec
from ..domain.time import DAY, WEEK
from ..models.regressors import predict_target
from .diagnostics import EvaluationSet, LinearFit
from .metrics import METRICS, compute_metrics
from .table_study import TableStudy


def build_table_report(study: TableStudy, evaluation: EvaluationSet | None = None) -> dict[str, Any]:
    """Return the report of `study`. Passing its `evaluation` set saves one fit."""
    dataset = study.dataset
    in_sample = compute_metrics(dataset.observed, predict_target(study.full_model, study.features))
    report: dict[str, Any] = {"model": study.settings.model, "target": dataset.target, "rows": len(dataset.frame)}
    report |= {"features": list(study.features), "r2_in_sample": in_sample["r2"], "in_sample": in_sample}
    if dataset.times is not None:
        rows = evaluation.rows if evaluation else study.predict_holdout(study.holdout_start, dataset.end)
        holdout = compute_metrics(rows["observed"], rows["predicted"])
        period = {"from": f"{study.holdout_start:%Y-%m-%d}", "until": f"{dataset.end - DAY:%Y-%m-%d}"}
        report |= {"r2_held_out": holdout["r2"], "held_out": {**period, "rows": len(rows), **holdout}}
        history = dataset.observed.groupby([dataset.series_names, dataset.timestamps]).mean()
        seasonal_naive = history.reindex(pd.MultiIndex.from_arrays([rows["series"], rows["time"] - WEEK]))
        report["same_time_last_week"] = compute_metrics(rows["observed"], seasonal_naive)
    if get_regressor_spec(study.settings.model).parameter_group == "descent":
        report |= _build_linear_report(study.fit_linear_model())
    return report | {"notes": study.notes}


def tabulate_report_scores(report: dict[str, Any]) -> pd.DataFrame:
    """Return one row a metric, and one column for each set of metrics in `report`."""
    headings = {"in_sample": "In-sample", "held_out": "Held out", "same_time_last_week": "Same time last week"}
    columns = {heading: report[key] for key, heading in headings.items() if key in report}
    return pd.DataFrame(columns, list(report["in_sample"]), dtype=object).astype(float)


def format_table_report(report: dict[str, Any]) -> str:
    scores = tabulate_report_scores(report).rename(lambda metric: METRICS[metric].label)
    sections = [scores.to_string(float_format="{:.5f}".format), describe_periods(report)]
    if "coefficients" in report:
        coefficients = {
            "Standardised": {"(intercept)": report["intercept"]} | report["coefficients"],
            "Own units": {"(intercept)": report["intercept_own_units"]} | report["coefficients_own_units"],
        }
        sections.append(pd.DataFrame(coefficients).to_string(float_format="{:.4f}".format))
        sections.append(
            "The cost is {cost:.7g} after {iterations} iterations at a rate of {learning_rate:.3g}; least squares "
            "reaches {least_squares_cost:.7g}.\nNegative predictions: {negative_predictions:,}.".format_map(report)
        )
    return "\n\n".join(sections)


def describe_periods(report: dict[str, Any]) -> str:
    """Return which rows the metrics of `report` are computed on, as prose."""
    in_sample = f"In-sample figures are of the {report['rows']:,} rows that the model learned from, which flatters it."
    if "held_out" not in report:
        return f"{in_sample} Name a time column to get held-out ones."
    holdout = "Held-out figures are of {from} to {until}, from a second fit that saw only earlier rows."
    return f"{in_sample} {holdout.format_map(report['held_out'])}"


def _build_linear_report(fit: LinearFit) -> dict[str, Any]:
    model, coefficients = fit.model, fit.model.get_coefficients()
    return {
        "intercept": coefficients["standardised"].iloc[0],
        "coefficients": coefficients["standardised"].iloc[1:].to_dict(),
        "intercept_own_units": coefficients["own_units"].iloc[0],
        "coefficients_own_units": coefficients["own_units"].iloc[1:].to_dict(),
        "dropped": list(model.dropped_columns_),
        "learning_rate": model.learning_rate_,
        "iterations": len(model.costs_) - 1,
        "cost": model.costs_[-1],
        "least_squares_cost": model.least_squares_cost,
        "cost_history": model.costs_.tolist(),
        "negative_predictions": fit.negative_prediction_count,
    }
