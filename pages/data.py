"""The Data page: review and correct uploaded meter files, then import them."""

import streamlit as st

from core.io.meter_csv import BILL_TEMPLATE_CSV, TEMPLATE_CSV
from pages.components import context
from pages.components.imports import (
    rerun_with_notice,
    show_conventions,
    show_import_form,
    show_import_history,
    show_pending_notice,
)
from pages.components.links import show_page_link
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.text import escape_markdown
from pages.components.upload_review import open_as_temporary_site, show_upload_review

st.caption("Drop files as your utility or building system exports them. Nothing is kept until you accept it.")
with st.container():
    show_pending_notice()
    if context.is_stored():
        show_sub_meter_prompt()
review = show_upload_review(accepts_site_files=True)

if review and not (review.get_preview().counts or review.get_preview().bill_counts):
    st.info("Keep at least one meter.", icon=":material/info:")
elif review:
    st.header("Accept", anchor=False)
    if context.can_edit():
        show_import_form(review)
    has_data = review.get_meters() or review.get_preview().kept_bills
    if st.button("Try without keeping", icon=":material/science:", disabled=not has_data):
        open_as_temporary_site(review)
        rerun_with_notice(f"{review.title} is open on every page until you close this tab.")
else:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button("Template file", TEMPLATE_CSV, "readings.csv", "text/csv", icon=":material/download:")
        st.download_button("Bills template", BILL_TEMPLATE_CSV, "bills.csv", "text/csv", icon=":material/download:")
        if context.can_edit():
            show_page_link("settings", "Fetch from a source", "cloud_download", section="Sources")
        st.caption("Calendars (.ics) and weather files can be dropped here too.")
    if context.is_stored():
        service = context.get_service()
        show_import_history(service)
        if context.can_edit():
            inbox = escape_markdown(service.inbox_directory)
            st.caption(f"`meterwatch run` also imports the files that you put in {inbox}")
        show_conventions(service)
