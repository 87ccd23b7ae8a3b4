"""The Budget view: spend against budget, the year-end forecast, and the budget editor."""

import pandas as pd
import streamlit as st
from streamlit import column_config as columns

from core.analytics.annual.budgets import BudgetAmounts, propose_budgets
from core.analytics.annual.review import KEYS, YearReview
from core.formatting import format_count
from core.io.budget_file import read_budget_file
from core.io.csv_output import to_csv
from core.io.files import Upload
from core.reporting import budgets
from core.reporting.charts.budgets import plot_budget_months, plot_causes
from core.service.budgets import find_current_year, load_year_review, save_budgets
from pages.components import context
from pages.components.charts import show_chart
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.summaries import show_key_figures
from pages.components.text import escape_markdown
from pages.components.years import select_year

_LABELS = {
    "building": "Building",
    "commodity": "Commodity",
    "budget": "Budget",
    "actual": "Spent",
    "forecast": "Year end",
    "half_width": "± (90%)",
    "variance": "Against budget",
    "proposed": "Proposed",
}


def show_budget() -> None:
    service, prices = context.get_service(), context.get_config().prices
    if not service.list_meter_names():
        st.info("This site has no readings or bills yet. Add a file on the Data page.", icon=":material/upload_file:")
        return
    with st.container(horizontal=True):
        year = select_year(find_current_year)
        with st.spinner("Adding up the year"):
            review = load_year_review(service, year)
        for level, placeholder in zip(KEYS, ("All buildings", "All commodities"), strict=True):
            if len(values := sorted(review.months.index.unique(level))) > 1:
                value = st.selectbox(
                    _LABELS[level],
                    values,
                    None,
                    key=level,
                    placeholder=placeholder,
                    bind="query-params",
                    label_visibility="collapsed",
                    width=200,
                )
                review = review.select(level, value) if value else review
    show_key_figures(budgets.build_budget_figures(review, prices))
    st.markdown(escape_markdown(budgets.describe_budget(review, prices)))
    if context.can_edit() and (proposed := propose_budgets(review)):
        tooltip = "Last year's use at normal weather, on this year's calendar and prices. Existing budgets are kept."
        if st.button(f"Propose {format_count(len(proposed), 'budget')} from last year", type="primary", help=tooltip):
            _save_amounts(review, proposed)
    with st.card("By month"):
        show_chart(plot_budget_months(review, prices.currency), "Spend against budget by month")
    if review.month_count:
        with st.card("Against last year"):
            _show_causes(review)
    with st.card("Budgets"):
        _show_table(review)


def _show_causes(review: YearReview) -> None:
    st.markdown(f"{budgets.describe_period(review)}. {budgets.describe_own_use(review)}")
    for _, totals in review.sum_changes().loc[["cost"]].dropna(subset="own_change").iterrows():
        parts = budgets.round_causes(totals).items()
        amounts = {budgets.CAUSE_LABELS[cause]: value for cause, value in parts if value or cause != "coverage"}
        show_chart(plot_causes(amounts, context.get_config().prices.currency), "Causes of the change in spend")


def _show_table(review: YearReview) -> None:
    table = review.tabulate_budgets().sort_values("variance", ascending=False, kind="stable")
    shown = table.round().reset_index()[list(_LABELS)].rename(columns=_LABELS)
    config = {label: columns.NumberColumn(format="%,.0f") for label in list(_LABELS.values())[2:]}
    config["Budget"] = columns.NumberColumn(format="%,.0f", min_value=0)
    currency = escape_markdown(context.get_config().prices.currency)
    if context.can_edit():
        with st.form("budgets", border=False):
            st.caption(f"In {currency} for {review.year}. Double-click a budget to type it, or clear it to delete it.")
            edited = st.data_editor(
                shown,
                column_config=config,
                disabled=list(shown.columns.drop("Budget")),
                hide_index=True,
                placeholder="–",
                alt="Budgets",
            )
            if st.form_submit_button("Save budgets"):
                rows = zip(table.index, edited["Budget"].astype(float), shown["Budget"].fillna(-1), strict=True)
                changed = {key: new for key, new, old in rows if (-1 if pd.isna(new) else new) != old}
                _save_amounts(review, {key: None if pd.isna(new) else new for key, new in changed.items()})
    else:
        st.caption(f"In {currency} for {review.year}.")
        st.dataframe(shown, column_config=config, hide_index=True, placeholder="–", alt="Budgets")
    with st.container(horizontal=True):
        csv = to_csv(shown.assign(Year=str(review.year)))
        st.download_button("Download", csv, f"budgets-{review.year.first}.csv", "text/csv", icon=":material/download:")
        if context.can_edit():
            with st.popover("Import", icon=":material/upload_file:"), catch_errors():
                _show_import(load_year_review(context.get_service(), review.year))


def _show_import(review: YearReview) -> None:
    if file := st.file_uploader("A spreadsheet with the columns Building, Commodity and Budget"):
        lines = list(review.tabulate_budgets().index)
        amounts = read_budget_file(Upload(file.name, file.getvalue()), review.year, lines)
        total = sum(sum(each) if isinstance(each, list) else each for each in amounts.values())
        st.markdown(escape_markdown(f"They total {context.get_config().prices.format_money(total)}."))
        if st.button(f"Set {format_count(len(amounts), 'budget')} for {review.year}", type="primary"):
            _save_amounts(review, amounts)


def _save_amounts(review: YearReview, amounts: BudgetAmounts) -> None:
    if amounts:
        with catch_errors():
            save_budgets(context.get_service(), review, amounts)
            rerun_with_toast(f"Saved {format_count(len(amounts), 'budget')}.")
