"""The linear model's cost history and coefficients, and one prediction term by term."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
import streamlit as st

from core.evaluation.diagnostics import LinearFit
from core.formatting import format_count, format_timestamp
from core.models.regressors.linear import DivergenceError
from core.reporting.charts.diagnostics import plot_training_cost
from pages.components.charts import show_chart
from pages.components.explore.study_selector import StudyContext
from pages.components.messages import DEFAULT_FIELDS, show_error
from pages.components.text import escape_markdown

_MAX_LISTED_COLUMNS = 10


@contextmanager
def stop_on_divergence() -> Iterator[None]:
    """If gradient descent diverges in the block, show its cost history and stop the script."""
    try:
        yield
    except DivergenceError as error:
        show_error(error, DEFAULT_FIELDS)
        with st.card("Cost history"):
            show_chart(plot_training_cost(error.costs), "cost history")
        st.stop()


def show_linear_model(subject: StudyContext) -> None:
    fit = subject.compute_cached("linear", lambda _: subject.study.fit_linear_model(), "Opening the linear model")
    model = fit.model
    left, right = st.columns(2)
    with left.card("Cost history", caption="In-sample: the squared error over twice the number of rows."):
        show_chart(plot_training_cost(model.costs_, model.least_squares_cost), "cost history")
        status = "It has converged." if fit.has_converged else "It has not converged: try more iterations."
        iterations = format_count(len(model.costs_) - 1, "iteration")
        st.markdown(
            f"**{status}** After {iterations} at a rate of {model.learning_rate_:.3g}, "
            f"the cost is {model.costs_[-1]:,.7g}. Exact least squares reaches {model.least_squares_cost:,.7g}."
        )
    with right.card("Coefficients", caption="The change for one standard deviation of a feature, and for one unit."):
        output_count = model.weights_.shape[1] if model.weights_.ndim > 1 else 1
        output = st.number_input("Slot of the output window", 1, output_count) - 1 if output_count > 1 else 0
        _show_terms(model.get_coefficients(output).rename(columns={"own_units": "own units"}))
        if dropped_count := len(model.dropped_columns_):
            names = escape_markdown(", ".join(model.dropped_columns_[:_MAX_LISTED_COLUMNS]))
            suffix = f" and {dropped_count - _MAX_LISTED_COLUMNS} more" * (dropped_count > _MAX_LISTED_COLUMNS)
            st.caption(f"Dropped, since they never change: {names}{suffix}.")
        if not fit.can_be_negative:
            st.caption(f"Predictions below zero, which this quantity cannot be: {fit.negative_prediction_count:,}.")
    _show_worked_example(fit, output)


@st.fragment
def _show_worked_example(fit: LinearFit, output: int) -> None:
    caption = "Each value less its mean, over its standard deviation, times its coefficient."
    with st.card("One prediction, term by term", caption=caption):
        row_index = st.number_input("Row", 1, len(fit.features), width=160) - 1
        terms, key = fit.get_terms(row_index, output), fit.features.index[row_index]
        label = format_timestamp(key, weekday=True) if isinstance(key, pd.Timestamp) else f"row {row_index + 1}"
        observed = fit.observed.reshape(len(fit.features), -1)[row_index, output]
        reading = "The reading is missing." if pd.isna(observed) else f"The reading was {observed:,.6g}."
        st.markdown(f"For {label}, the contributions add up to **{terms['contribution'].sum():,.4f}**. {reading}")
        _show_terms(terms)


def _show_terms(table: pd.DataFrame) -> None:
    table = table.rename(columns=str.capitalize).rename_axis("Term")
    columns = {name: st.column_config.NumberColumn(format="%,.4f") for name in table.columns}
    st.dataframe(table, column_config=columns, height=min(38 + 35 * len(table), 320), placeholder="")
