"""Residual diagnostics and feature importance."""

import pandas as pd
import streamlit as st

from core.domain.regressors import REGRESSORS
from core.domain.settings import Settings
from core.evaluation import diagnostics
from core.formatting import format_count
from core.reporting.charts import diagnostics as charts
from core.reporting.charts.diagnostics import plot_residual_histogram
from pages.components.charts import show_chart
from pages.components.explore.linear_model import show_linear_model, stop_on_divergence
from pages.components.explore.study_selector import (
    StudyContext,
    format_period,
    get_link_query,
    select_study,
    show_weather_credit,
)
from pages.components.links import show_page_link
from pages.components.text import escape_markdown


def _show_errors(subject: StudyContext, evaluation: diagnostics.EvaluationSet) -> None:
    errors = diagnostics.summarize_errors(evaluation)
    columns = {"CV(RMSE)": errors["cv_rmse"].map("{:.1%}".format), "Bias": errors["bias"].map("{:+.1%}".format)}
    st.table(pd.DataFrame(columns).mask(errors.isna().to_numpy(), "n/a"), border="horizontal")
    if not subject.is_table:
        st.markdown(
            "**This is not a test against ASHRAE Guideline 14, and cannot verify a saving.** The monitoring model "
            "keeps learning from new readings, so it absorbs a saving, and that flatters these figures. "
            "The Savings page fits a baseline that is frozen before the works, and tests that one."
        )
        show_page_link("savings", "Verify a saving", "savings")


def show_diagnostics() -> None:
    with stop_on_divergence():
        subject = select_study(
            "Where the model goes wrong. A residual is observed less predicted.", with_prediction=True
        )
        study = subject.study
        evaluation = subject.compute_cached("evaluation", lambda _: study.build_evaluation_set(), "Fitting the model")
    rows, quantity = evaluation.rows, subject.quantity
    is_separate_fit = isinstance(study.settings, Settings) and study.settings.preset == "recommended"
    statistic, p_value, interpretation = diagnostics.check_normality(evaluation)

    if evaluation.is_in_sample:
        st.warning("These figures are in-sample, which flatters the model. Pick a time column to hold days out.")
    else:
        st.markdown(f"Judged on **{format_count(len(rows), 'held-out reading')}**, {format_period(rows)}.")

    significance = escape_markdown("p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}")
    with st.card("Are the residuals normal?", caption=f"D'Agostino's K² = {statistic:,.1f}, {significance}"):
        st.markdown(interpretation)
        left, right = st.columns(2)
        with left:
            show_chart(plot_residual_histogram(rows, quantity, height=300), "histogram of residuals")
        with right:
            quantiles = diagnostics.compute_normal_quantiles(evaluation.residuals)
            show_chart(charts.plot_normal_quantiles(quantiles, quantity), "probability plot")

    grid = st.grid(2, min_column_width=380)
    with grid.card("Observed against predicted", caption="Points on the line were predicted exactly."):
        show_chart(charts.plot_observed_vs_predicted(rows, quantity), "scatter of observed against predicted")
    caption = "Features that say the same thing share their importance."
    if is_separate_fit:
        caption += " Calendar and weather are measured on a separate fit to the learning period."
    with grid.card("What the model leans on", caption=caption):
        importance = subject.compute_cached(
            "importance", lambda _: study.compute_importance(), "Shuffling each feature"
        )
        show_chart(charts.plot_permutation_importance(importance), "permutation importance")

    x_titles = {} if evaluation.is_in_sample else {"time of day": "Hour", "day type": "Day type"}
    if evaluation.has_temperature:
        x_titles["temperature"] = subject.temperature_title
    for group_by, x_title in x_titles.items():
        with grid.card(f"Residuals by {group_by}", caption="A mean away from zero is a pattern that the model missed."):
            groups = diagnostics.summarize_residuals(evaluation, group_by)
            show_chart(charts.plot_grouped_residuals(groups, x_title, quantity), f"residuals by {group_by}")
    if evaluation.has_temperature:
        with grid.card("Use against temperature", caption="A slope is heating or cooling."):
            show_chart(
                charts.plot_temperature_response(rows, x_titles["temperature"], quantity), "use against temperature"
            )

    if not evaluation.is_in_sample:
        with grid.card("Autocorrelation", caption="Where it is high, one miss is followed by more."):
            autocorrelation = diagnostics.compute_autocorrelation(evaluation)
            show_chart(charts.plot_autocorrelation(autocorrelation), "autocorrelation of residuals")
        with grid.card("Error and bias", caption="As shares of the mean. A positive bias is more use than predicted."):
            _show_errors(subject, evaluation)

    if evaluation.has_temperature:
        show_weather_credit(subject)
    else:
        page, step = ("table", "pick its column") if subject.is_table else ("calendar", "add weather")
        label = f"To see the effect of temperature, {step}"
        st.page_link(f"pages/{page}.py", label=label, icon=":material/thermostat:", query_params=get_link_query())

    if REGRESSORS[study.settings.model].parameter_group == "descent":
        st.header("The linear model", anchor=False)
        if is_separate_fit:
            st.caption(
                "A separate fit of calendar and weather to the learning period, so its predictions differ from those "
                "above. Recommended refits as readings arrive, and corrects by past readings and other meters."
            )
        show_linear_model(subject)
