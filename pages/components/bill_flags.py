"""Cards for the bills that need a look, on the Overview and in the Bills view."""

import pandas as pd
import streamlit as st

from core.analytics.bills.expectation import MIN_BILL_COUNT
from core.analytics.bills.review import get_flag_key
from core.domain.config import SiteConfig
from core.domain.time import DAY
from core.formatting import format_date
from core.reporting.bills import describe_flags
from core.service.bill_flags import load_flagged_bills, set_flag_dismissed
from core.service.bill_review import load_bill_review
from core.service.bills import list_billed_meters
from core.service.site_service import SiteService
from pages.components import context
from pages.components.links import show_page_link
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.summaries import paginate
from pages.components.text import escape_markdown


def show_flag_cards(flagged: pd.DataFrame, config: SiteConfig, page_size: int, *, has_links: bool = True) -> None:
    cards = st.container()
    rows = flagged.iloc[paginate(range(len(flagged)), page_size, "bills")]
    for flag, (label, row) in zip(describe_flags(rows, config), rows.iterrows(), strict=True):
        with cards.container(border=True, gap="xxsmall"):
            with st.container(horizontal=True, wrap=False):
                st.markdown(f"**{escape_markdown(flag.title)}**", width="stretch")
                if flag.cost:
                    st.markdown(f"**{escape_markdown(config.prices.format_money(flag.cost))}**", width="content")
            st.markdown(escape_markdown(flag.text))
            with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="right"):
                if context.can_decide() and not context.is_anonymized():
                    _show_dismiss_button(row, f"dismiss {label} {flag.key}")
                if has_links:
                    show_page_link("buildings", "Open", "arrow_forward", view="Bills", meter=flag.meter)


def _show_dismiss_button(row: pd.Series, key: str) -> None:
    label, icon = ("Restore", ":material/undo:") if row["is_dismissed"] else ("Dismiss", ":material/done:")
    if st.button(label, key, type="tertiary", icon=icon):
        with catch_errors():
            set_flag_dismissed(context.get_service(), row["meter"], get_flag_key(row), not row["is_dismissed"])
            rerun_with_toast("Restored." if row["is_dismissed"] else "Dismissed. You can restore it in the Bills view.")


def show_recent_flags(service: SiteService) -> None:
    """Show the recent flags of a site with bills. They are as old as its last evaluation, if it has readings."""
    if not list_billed_meters(service):
        return
    has_readings, evaluation = bool(service.list_meters()), service.get_last_evaluation()
    with st.spinner("Checking the bills"):
        flagged = load_flagged_bills(service, allow_stale=has_readings and not (evaluation and evaluation.is_current))
    recent = flagged[flagged["is_recent"]].sort_values("excess_cost", ascending=False)
    if has_readings and recent.empty:
        return
    st.header("Bills to check", anchor=False)
    if recent.empty and load_bill_review(service)["expected"].isna().all():
        st.info(f"A meter is checked once it has {MIN_BILL_COUNT} bills. Add older ones.", icon=":material/hourglass:")
    elif recent.empty:
        st.success("No recent bill is flagged.", icon=":material/check_circle:")
    show_flag_cards(recent, service.load_config(), 3 if has_readings else 10)
    with st.container(horizontal=True, vertical_alignment="center"):
        if older_count := len(flagged) - len(recent):
            st.caption(f"Not shown: {older_count:,} older.")
        show_page_link("buildings", "All bills", "receipt_long", view="Bills")


def show_bills_overview(service: SiteService) -> None:
    """Show the Overview of a site that has bills and no readings."""
    last_day = max(meter.read_until for meter in list_billed_meters(service).values()) - DAY
    st.caption(f"Bills run to {format_date(last_day, short=True)}.")
    show_recent_flags(service)
    caption = "Incidents and opportunities need daily or finer readings."
    with st.card("Beyond bills", caption=caption), st.container(horizontal=True):
        show_page_link("buildings", "Compare the buildings", "apartment")
        show_page_link("data", "Add readings", "upload_file")
