"""The question whether the sub-meters that were inferred from the readings are right."""

import streamlit as st

from core.reporting.sub_meters import describe_unconfirmed_sub_meters
from core.service.sub_meters import list_unconfirmed_sub_meters, review_sub_meters
from pages.components import context
from pages.components.messages import rerun_with_toast
from pages.components.text import escape_markdown


def show_sub_meter_prompt() -> None:
    """Show nothing unless the current site has unconfirmed sub-meters. Only an editor can answer."""
    service = context.get_service()
    if not (main_meters := list_unconfirmed_sub_meters(service)):
        return
    get_name = service.load_config().get_display_name
    text = escape_markdown(describe_unconfirmed_sub_meters(main_meters, get_name))
    if not context.can_edit():
        st.caption(f":material/account_tree: {text}")
        return
    with st.card("Are these sub-meters?", icon=":material/account_tree:"):
        st.write(text)
        with st.container(horizontal=True, gap="xsmall"):
            confirmed = list(main_meters) if st.button("Yes, they are", type="primary") else None
            with st.popover("Not all of them"), st.form("sub-meters", border=False):
                labels = {sub: f"{get_name(sub)}, in {get_name(main)}" for sub, main in main_meters.items()}
                selected = st.multiselect("Keep as sub-meters", list(labels), list(labels), labels.__getitem__)
                if st.form_submit_button("Save sub-meters"):
                    confirmed = selected
    if confirmed is not None:
        review_sub_meters(service, confirmed, main_meters.keys() - set(confirmed))
        rerun_with_toast("Saved. You can change it under Part of, in Settings.")
