"""The Present page: a slide deck from the site's own data, and a replay, for a projector."""

import streamlit as st

from core.reporting.slides import list_slides, render_deck
from pages.components import context, model_context
from pages.components.header import show_reset_demo_button
from pages.components.links import show_page_link
from pages.components.replay import show_replay
from pages.components.slides import show_deck, show_slide_list
from pages.components.sub_meters import show_sub_meter_prompt
from pages.components.tabs import show_open_tab


def show_slides() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("A talk from this site's own data. The meter chosen above is the one whose normal week is shown.")
        show_reset_demo_button()
    report_context = model_context.get_report_context()
    with st.container():
        show_sub_meter_prompt()
    slides = list_slides(report_context, context.get_meter_name())
    if "week" not in slides:
        st.info("This meter has no judged readings yet. Pick another for a normal week.", icon=":material/info:")
    deck_column, list_column = st.columns([5, 2])
    with list_column:
        slide_keys = show_slide_list(slides)
    with deck_column:
        with st.container(gap=None):
            with st.container():  # for progress bars, so that the deck keeps its position
                panels, site_name = [slides[key].build() for key in slide_keys], report_context.service.name
            show_deck(render_deck(panels, site_name))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.download_button(
                "Download the slides",
                lambda: render_deck(panels, site_name, as_file=True),
                "slides.html",
                "text/html",
                help="One file that plays in any browser, with no network.",
                on_click="ignore",
                icon=":material/download:",
            )
            show_page_link("report", "Make a handout", "print")
            if not report_context.fixes and context.can_edit() and not context.is_anonymized():
                tooltip = "Give an incident the verdict Fixed, and the talk shows what that has saved."
                show_page_link("incidents", "Mark a fault as fixed", "task_alt", tooltip)


show_open_tab({"Slides": show_slides, "Replay": show_replay}, "view")
