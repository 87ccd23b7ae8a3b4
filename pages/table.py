"""A regression model of an uploaded table."""

import streamlit as st

from core.domain.regressors import REGRESSORS
from core.evaluation.metrics import METRICS, compute_coverage
from core.evaluation.stages import score_table_stages
from core.evaluation.table_report import build_table_report, describe_periods, tabulate_report_scores
from core.formatting import format_count
from core.io.readers.tabular.number_parsing import to_frame
from pages.components.charts import show_csv_download
from pages.components.explore import table_inputs, table_state
from pages.components.explore.linear_model import show_linear_model, stop_on_divergence
from pages.components.explore.scores import show_scorecard, show_stages
from pages.components.explore.study_selector import get_table_context, show_series_chart, show_table_links
from pages.components.text import escape_markdown

with st.container(horizontal=True, vertical_alignment="center"):
    table_inputs.show_upload()
    table = table_state.load_current_table()
    row_count = format_count(len(table), "row")
    st.caption(f"Predict any column from the others. **{escape_markdown(table.file_name)}** has {row_count}.")

table_inputs.show_column_inputs()
if not table_state.get_choices().target:
    st.info("Pick the target: the column to predict.", icon=":material/arrow_upward:")
    st.dataframe(to_frame(table.take(slice(50))), hide_index=True)
    st.stop()
table_inputs.show_settings_inputs()

subject, study = get_table_context(), table_state.load_study()
with stop_on_divergence():
    evaluation = subject.compute_cached("evaluation", lambda _: study.build_evaluation_set(), "Fitting the model")
    report = subject.compute_cached(
        "report", lambda _: build_table_report(study, evaluation), "Fitting it to every row"
    )

with st.grid(3, min_column_width=180):
    st.metric("R² in-sample", f"{report['r2_in_sample']:.5f}", help=METRICS["r2"].description, border=True)
    if not evaluation.is_in_sample:
        st.metric("R² held out", f"{report['r2_held_out']:.5f}", help=METRICS["r2"].description, border=True)
        coverage = compute_coverage(evaluation.rows)
        st.metric("Band coverage, held out", f"{coverage:.1%}", help=METRICS["coverage"].description, border=True)
st.caption(escape_markdown(" ".join([describe_periods(report), *report["notes"]])))

if not evaluation.is_in_sample:
    with st.card("Observed against predicted", caption="On the held-out days."):
        show_series_chart(evaluation.rows, subject.quantity, "observed against predicted")

with st.card("Accuracy"):
    show_scorecard(tabulate_report_scores(report))

if not evaluation.is_in_sample:
    show_stages(subject.compute_cached("stages", lambda _: score_table_stages(study, evaluation), "Scoring each stage"))

if REGRESSORS[study.settings.model].parameter_group == "descent":
    show_linear_model(subject)

with st.container(horizontal=True, vertical_alignment="center"):
    show_csv_download("Predictions", lambda: evaluation.rows, "predictions.csv")
    show_table_links()
