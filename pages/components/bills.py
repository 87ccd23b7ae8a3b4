"""The Bills view: the bills that need a look, and each meter's bills against its weather and its readings."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit import column_config as columns

from core.analytics.bills.expectation import MIN_BILL_COUNT
from core.analytics.bills.matching import can_match
from core.analytics.bills.review import CONTINUITY_FLAGS, FLAGS, BillStatus, list_flagged_bills
from core.domain.config import SiteConfig
from core.domain.meter import MeterSummary
from core.domain.time import DAY
from core.formatting import format_count, format_unit
from core.io.meter_csv import BILL_TEMPLATE_CSV
from core.reporting.bills import tabulate_review
from core.reporting.charts.bills import plot_bills
from core.reporting.key_figures import KeyFigure
from core.service import bills
from core.service.bill_flags import mark_dismissed_flags
from core.service.bill_matches import link_bills, list_bill_links, unlink_bills
from core.service.bill_review import load_bill_review
from pages import session
from pages.components import context
from pages.components.bill_flags import show_flag_cards
from pages.components.bill_matches import show_bill_match_prompt
from pages.components.charts import show_chart, show_csv_download
from pages.components.links import show_page_link
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.summaries import show_key_figures
from pages.components.text import escape_markdown

_DATE_FORMAT = "D MMM YYYY"


def show_bills() -> None:
    service = context.get_service()
    if not (meters := bills.list_billed_meters(service)):
        _show_empty_state()
        return
    show_bill_match_prompt()
    config = service.load_config()
    options: dict[str, Any] = {
        "key": session.METER,
        "placeholder": "All meters",
        "label_visibility": "collapsed",
        "width": 300,
    }
    name = st.selectbox("Meter", meters, None, config.get_display_name, bind="query-params", **options)
    with st.spinner("Checking the bills"):
        review = mark_dismissed_flags(service, load_bill_review(service))
    rows = review[review["meter"] == name] if name else review
    flagged = list_flagged_bills(rows, config, meters)
    show_key_figures(_build_figures(rows, flagged[~flagged["is_dismissed"]], config))
    if name:
        show_chart(plot_bills(rows, meters[name].unit), f"Bills of {config.get_display_name(name)}")
    _show_limits(rows)
    _show_flags(flagged, config, has_links=not name)
    st.header("Bills" if name else "Meters", anchor=False)
    if name:
        _show_bill_table(rows, meters[name].unit, config.prices.currency)
    else:
        _show_meter_table(review, meters, config)
    with st.container(horizontal=True, vertical_alignment="center"):
        show_csv_download("Download", partial(tabulate_review, rows, config, meters), "bills.csv")
        if name and not context.is_read_only():
            _show_meter_actions(meters[name], config)


def _show_flags(flagged: pd.DataFrame, config: SiteConfig, *, has_links: bool) -> None:
    is_dismissed = flagged["is_dismissed"]
    if len(flagged):
        st.header("Needs a look", anchor=False)
    shows_dismissed = bool(is_dismissed.any() and st.toggle("Show dismissed flags", key="dismissed flags"))
    if len(shown := flagged[is_dismissed == shows_dismissed]):
        show_flag_cards(shown, config, 5, has_links=has_links)
    elif len(flagged):
        st.caption("Every flag is dismissed.")


def _show_empty_state() -> None:
    st.info(
        "This site has no bills yet. Add a table of bills, a Portfolio Manager export or a Green Button file.",
        icon=":material/receipt_long:",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        show_page_link("data", "Add bills", "upload_file")
        st.download_button("Template file", BILL_TEMPLATE_CSV, "bills.csv", "text/csv", icon=":material/download:")


def _build_figures(rows: pd.DataFrame, flagged: pd.DataFrame, config: SiteConfig) -> list[KeyFigure]:
    counts, costs = flagged["status"].value_counts(), flagged["excess_cost"]
    gaps, overlaps = (format_count(counts.get(each, 0), str(each)) for each in (BillStatus.GAP, BillStatus.OVERLAP))
    break_count = flagged["status"].isin(CONTINUITY_FLAGS).sum()
    overcharged = costs[flagged["status"] == BillStatus.OVERCHARGE]
    out_of_line = flagged[flagged["status"].isin((BillStatus.HIGH, BillStatus.LOW))]
    expected_count, metered_count = (rows["bill_count"][rows[each].notna()].sum() for each in ("expected", "metered"))
    return [
        KeyFigure("Bills", f"{rows['bill_count'].sum():,}", f"of {format_count(rows['meter'].nunique(), 'meter')}", ""),
        KeyFigure(
            "Out of line",
            f"{len(out_of_line):,}" if expected_count else "–",
            f"of {expected_count:,} checked",
            "Far from what the meter's other bills and the degree days give.",
        ),
        KeyFigure(
            "More than metered",
            config.prices.format_money(overcharged.sum()) if metered_count else "–",
            f"in {len(overcharged):,} of {metered_count:,} checked" if metered_count else "needs readings too",
            "Charged beyond what the same meter's readings show.",
        ),
        KeyFigure("Gaps and overlaps", f"{break_count:,}", f"{gaps}, {overlaps}", ""),
    ]


def _show_limits(rows: pd.DataFrame) -> None:
    """Say why some bills are not checked against the weather, and link to the remedy."""
    rows = rows[~rows["status"].isin(CONTINUITY_FLAGS) & rows["metered"].isna()]
    is_modelled = rows["expected"].notna().groupby(rows["meter"]).transform("any")
    without_weather = rows[is_modelled & ~(rows["has_weather"] & rows["expected"].notna())]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if count := rows["meter"][~is_modelled].nunique():
            text = (
                f"{format_count(count, 'meter')} with fewer than {MIN_BILL_COUNT} actual bills cannot be checked yet."
            )
            st.caption(f"{text} Add older bills.", width="content")
        if len(without_weather):
            st.caption(
                f"There is no weather for {format_count(without_weather['bill_count'].sum(), 'bill')}.", width="content"
            )
            if not context.is_read_only():
                meter = without_weather["meter"].iloc[0]
                show_page_link("calendar", "Add weather", "thermostat", tab="Weather", meter=meter)


def _show_meter_table(review: pd.DataFrame, meters: Mapping[str, MeterSummary], config: SiteConfig) -> None:
    by_meter = review.assign(flags=review["status"].isin(FLAGS) & ~review["is_dismissed"]).groupby("meter", sort=False)
    table = by_meter.agg(
        bills=("bill_count", "sum"), first=("start", "min"), last=("end", "max"), flags=("flags", "sum")
    )
    table = table.assign(last=table["last"] - DAY, has_readings=by_meter["metered"].count() > 0)
    table = table.sort_values("flags", ascending=False, kind="stable")
    table.insert(0, "commodity", [meters[name].commodity for name in table.index])
    table.insert(0, "building", [config.get_building(name).name for name in table.index])
    key = session.WidgetKey[Any]("billed meters")

    def open_meter() -> None:
        for row, _ in key.value.selection.cells:
            session.METER.set(table.index[row])

    st.caption("Click a row to see its bills.")
    st.dataframe(
        table.rename(config.get_display_name).reset_index(),
        column_config={
            "meter": columns.TextColumn("Meter", pinned=True),
            "building": "Building",
            "commodity": "Measures",
            "bills": "Bills",
            "first": columns.DateColumn("From", format=_DATE_FORMAT),
            "last": columns.DateColumn("To", format=_DATE_FORMAT),
            "flags": "Flagged",
            "has_readings": columns.CheckboxColumn("Reconciled", help="Whether readings cover any of its bills."),
        },
        hide_index=True,
        key=key,
        on_select=open_meter,
        selection_mode="single-cell",
        alt="Meters with bills",
    )


def _show_bill_table(rows: pd.DataFrame, unit: str, currency: str) -> None:
    remarks = rows["bill_count"].map(lambda count: f"Sum of {count} bills, with estimates" * (count > 1))
    remarks = remarks.mask(rows["is_estimated"], "Estimated").mask(rows["is_dismissed"], "Dismissed")
    table = rows.assign(end=rows["end"] - DAY, status=rows["status"].str.capitalize(), remark=remarks)
    labels = {"quantity": "Billed", "expected": "Expected", "metered": "Metered"}
    number_format = "%,.0f" if rows["quantity"].abs().median() >= 100 else "%,.1f"
    column_config: dict[str, Any] = {
        "start": columns.DateColumn("From", format=_DATE_FORMAT),
        "end": columns.DateColumn("To", format=_DATE_FORMAT),
        "status": "Status",
        **{
            name: columns.NumberColumn(f"{label}, {format_unit(unit)}", format=number_format)
            for name, label in labels.items()
        },
        "cost": columns.NumberColumn(f"Cost, {currency}", format="%,.2f"),
        "remark": "Note",
    }
    shown = [name for name in column_config if table[name].replace("", None).notna().any()]
    table = table.sort_values(["start", "end"], ascending=False)[shown]
    st.dataframe(table, column_config=column_config, hide_index=True, placeholder="–", alt="Bills")


def _show_meter_actions(meter: MeterSummary, config: SiteConfig) -> None:
    service, metered = context.get_service(), context.get_service().list_meters()
    candidates = [name for name, each in metered.items() if can_match(meter, each)]
    if meter.name not in metered and candidates:
        with st.popover("Match with readings", icon=":material/link:"):
            st.write(
                "If these are the bills of a meter that has readings, its use counts twice until they are matched."
            )
            target = st.selectbox("These are the bills of", candidates, None, config.get_display_name)
            if st.button("Match", type="primary", disabled=not target) and target:
                with catch_errors():
                    link_bills(service, meter.name, target)
                    rerun_with_toast(f"They are now the bills of {config.get_display_name(target)}.")
    if meter.name in list_bill_links(service).values() and st.button("Undo the match", icon=":material/link_off:"):
        with catch_errors():
            unlink_bills(service, meter.name)
            rerun_with_toast("The bills have their own name again.")
    with st.popover("Delete these bills", icon=":material/delete:"):
        name = escape_markdown(config.get_display_name(meter.name))
        st.write(f"This deletes every bill of **{name}**, but no reading. Only a backup or the files bring them back.")
        if st.button("Yes, delete them", type="primary"):
            bills.delete_billed_meter(service, meter.name)
            rerun_with_toast("The bills are deleted.")
