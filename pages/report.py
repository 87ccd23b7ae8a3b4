"""The Report page: a printable report on one month or one year."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.reporting.annual_report import find_default_year, get_annual_report_filename, render_annual_report
from core.reporting.report import get_default_month, get_report_filename, list_report_months, render_monthly_report
from pages.components import context, model_context
from pages.components.tabs import show_open_tab
from pages.components.years import select_year


def show_monthly_report() -> None:
    report_context = model_context.get_report_context()
    months = list_report_months(report_context)
    default_index = months.index(get_default_month(report_context))
    toolbar = st.container(horizontal=True, vertical_alignment="bottom")
    month = toolbar.selectbox("Month", months, default_index, lambda month: month.strftime("%B %Y"), width=200)
    with st.container():
        html = render_monthly_report(report_context, month)
    show_report(toolbar, html, get_report_filename(month))


def show_annual_report() -> None:
    with (toolbar := st.container(horizontal=True, vertical_alignment="bottom")):
        year = select_year(find_default_year, min_month_count=1)
    if year is None:
        st.info("An annual report needs data to the end of a month. Add more on the Data page.")
        return
    service = context.get_evaluated_service() if context.get_service().list_meters() else context.get_service()
    with st.spinner("Adding up the year"):
        html = render_annual_report(service, year)
    show_report(toolbar, html, get_annual_report_filename(year))


def show_report(toolbar: DeltaGenerator, html: str, filename: str) -> None:
    toolbar.download_button(
        "Download the report",
        html,
        filename,
        "text/html",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )
    st.iframe(html, alt="The report")


st.caption("One file to mail or print, on A4 or Letter. It needs no network and no Meterwatch.")
monthly_views = {"Month": show_monthly_report} if context.get_service().list_meters() else {}
show_open_tab(monthly_views | {"Year": show_annual_report}, "view")
