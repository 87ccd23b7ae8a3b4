"""What surrounds every page: the sign-in check, the header, and the handling of errors."""

from functools import partial
from importlib import import_module

import streamlit as st

from core.errors import NoReadingsError
from pages import session
from pages.components import context, sign_in
from pages.components.header import show_header
from pages.components.messages import DEFAULT_FIELDS, catch_errors, show_pending_toast
from pages.components.no_readings import show_no_readings
from pages.components.prefetch import PREFETCHER

METER_PAGES = {"meter", "model", "calendar", "present", "trial"}
BILLED_METER_PAGES = {"calendar", "data"}
EXPERIMENT_PAGES = {"model", "table"}
EXPLORE_PAGES = {*EXPERIMENT_PAGES, "trial"}
PRESENTATION_PAGES = {"present", "report", "trial"}
REAL_NAME_PAGES = {"data", "settings"}


def show_page(page: st.Page, is_redirect: bool) -> None:
    with PREFETCHER.pause(), catch_errors(DEFAULT_FIELDS):
        try:
            if sign_in.require_sign_in():
                _run_page(page, is_redirect)
        except NoReadingsError as error:
            show_no_readings(error)
    PREFETCHER.submit("scikit-learn", partial(import_module, "sklearn"))  # a second of the first fit


def _run_page(page: st.Page, is_redirect: bool) -> None:
    path, navigation = page.url_path, session.get_state(session.NavigationState)
    navigation.is_exploring, has_links = path in EXPERIMENT_PAGES, path in EXPLORE_PAGES
    navigation.accepts_billed_meters = path in BILLED_METER_PAGES
    has_subject = path == "model" and session.VIEW.get_linked() not in (None, "Prediction")
    is_table_page = path == "table" or (has_subject and session.ABOUT.get() == "Table")
    with st.container(gap=None):  # always one element, so that the following elements keep their positions
        if has_links:
            from pages.components.explore import links  # it imports scikit-learn, which no other page needs to open

            links.restore_temporary_site()
        if is_table_page:  # hidden and not removed, so that the site stays selected and in the URL
            st.html(f"<style>.st-key-{session.SITE} {{ display: none; }}</style>")
    if not is_redirect:
        with_meter = path in METER_PAGES and not is_table_page
        show_header(page.title, True, with_meter, is_presenting=path in PRESENTATION_PAGES)
    if has_links:
        with st.container():
            links.restore_experiments()
    if not context.is_anonymized():
        sign_in.show_account()
    elif path in REAL_NAME_PAGES:
        st.info("This page shows real names. Switch off Hide real names to use it.", icon=":material/visibility_off:")
        return
    show_pending_toast()
    page.run()
