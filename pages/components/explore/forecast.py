"""The forecast for the days after the last reading."""

from functools import partial

import pandas as pd
import streamlit as st

from core.domain.meter import OUTPUT_ROLES
from core.evaluation.forecast import MAX_HORIZON_DAYS, calibrate_forecast
from core.evaluation.meter_study import MeterStudy
from core.formatting import format_amount, format_count
from core.reporting.charts.comparison import plot_forecast_coverage
from pages import session
from pages.components import context, model_context
from pages.components.charts import show_chart, show_csv_download
from pages.components.explore.study_selector import format_period, select_study, show_series_chart, show_weather_credit
from pages.components.text import escape_markdown

_FIXED_CHOICES = {
    "gap_hours": "A forecast sets its own gap for each day ahead.",
    "output_hours": "A forecast sets its own output window.",
    "learn_until": "A forecast learns from every reading.",
    "other_meters": "The other meters have no readings for these days yet.",
}


def show_forecast() -> None:
    fixed = dict(_FIXED_CHOICES)
    if session.ABOUT.get() == "Table":
        del fixed["output_hours"]
    elif model_context.get_settings().preset == "classic":
        fixed["forest"] = "Forecasts use the trees of the Recommended preset."
    subject = select_study("What to expect after the last reading, from the calendar and the weather.", fixed)
    study = subject.study
    days = st.slider(
        "Days ahead",
        1,
        MAX_HORIZON_DAYS,
        MAX_HORIZON_DAYS,
        key="days",
        bind="query-params",
        persist_state="page",
        width=320,
    )
    forecast = subject.compute_cached(
        ("forecast", days, None if subject.is_table else context.get_config().get_prices(context.get_meter_name())),
        lambda progress: calibrate_forecast(study.forecast_days(days, progress)),
        "Trying the forecast on earlier days",
    )
    rows, scores = forecast.rows, forecast.backtest_scores

    show_metric = partial(st.grid(3, min_column_width=180).metric, border=True, height="stretch")
    accuracy = forecast.total_error and f"9 in 10 earlier forecasts came within {max(forecast.total_error, 0.01):.0%}"
    label = "Expected total, all series" if rows["series"].nunique() > 1 else "Expected total"
    show_metric(label, escape_markdown(format_amount(forecast.total, subject.unit)), delta_description=accuracy or None)
    if isinstance(study, MeterStudy) and forecast.cost is not None:
        prices, meter = study.site.get_prices(study.meter), study.site.meters[study.meter]
        source = "At a default price" if prices.is_default(meter.commodity, meter.unit) else "At your prices"
        label = "Expected value" if meter.role in OUTPUT_ROLES else "Expected cost"
        show_metric(label, escape_markdown(prices.format_money(forecast.cost)), delta_description=source)
    if len(scores):
        coverage = " to ".join(dict.fromkeys(f"{value:.0%}" for value in scores["coverage"].agg(["min", "max"])))
        show_metric("The band held", coverage, delta_description="Of readings in earlier forecasts")

    caption = f"{format_period(rows)}, after the last week's readings."
    with st.card(f"The next {format_count(days, 'day')}", caption=caption):
        show_series_chart(pd.concat([forecast.last_week, rows]), subject.quantity, f"{subject.name} forecast")
        st.caption(escape_markdown(" ".join(forecast.notes)))
        if "temperature" in study.settings.features:
            show_weather_credit(subject)
        show_csv_download("Forecast", lambda: forecast.table, "forecast.csv")

    if len(scores):
        caption = "The same forecast was made on earlier days, each time from what was known then."
        with st.card("Does the band hold at each horizon?", caption=caption):
            show_chart(plot_forecast_coverage(scores), "band coverage by horizon")
