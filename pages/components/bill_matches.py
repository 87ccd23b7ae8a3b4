"""The prompt to confirm or undo the bills that were matched automatically with another name's readings."""

import streamlit as st

from core.reporting.bills import describe_bill_match
from core.service.bill_matches import confirm_bill_links, list_bill_links, unlink_bills
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.summaries import paginate
from pages.components.text import escape_markdown


def show_bill_match_prompt() -> None:
    """Show nothing unless the user is an editor and the site has unconfirmed matches. Totals already use them."""
    service, get_name = context.get_service(), context.get_config().get_display_name
    if not context.can_edit() or not (links := list_bill_links(service, unconfirmed_only=True)):
        return
    with st.card("Are these bills matched correctly?", icon=":material/link:"), catch_errors():
        rows = st.container(gap="xsmall")
        for name in paginate(list(links), 5, "bill matches"):
            with rows.container(horizontal=True, vertical_alignment="center"):
                st.markdown(escape_markdown(describe_bill_match(name, get_name(links[name]))), width="stretch")
                if st.button("They are two meters", key=f"unlink bills of {name}"):
                    unlink_bills(service, links[name])
                    rerun_with_toast("The bills have their own name again, and both are counted.")
        if st.button("Yes, keep them matched", key="confirm bill matches", type="primary"):
            confirm_bill_links(service, list(links))
            rerun_with_toast("Saved. You can undo a match in the Bills view.")
