"""The page title, and the choices that every page shares. They are in the URL, so that a link can be shared."""

from collections.abc import Callable

import streamlit as st

from core.service import demo
from pages import session
from pages.components import context
from pages.components.anonymization import apply_anonymization_cookie, show_anonymize_toggle
from pages.components.styles import apply_styles
from pages.components.text import escape_markdown


def show_header(title: str, with_site: bool, with_meter: bool, is_presenting: bool) -> None:
    navigation = session.get_state(session.NavigationState)
    apply_styles()
    apply_anonymization_cookie()
    if navigation.next_site_name:
        session.SITE.set(navigation.next_site_name)
        navigation.next_site_name = None
    row = st.container(horizontal=True, vertical_alignment="center")
    row.title(title, anchor=False)
    site_names, linked_name = [], None if session.SITE.exists() else session.QueryParameter(session.SITE).get()
    with row:
        show_anonymize_toggle(is_presenting)
        if with_site:
            site_names = context.list_site_names()
            _show_selector("Site", session.SITE, site_names, ":material/apartment:")
    navigation.site_name = context.get_site_name()
    if not with_site:
        return
    with st.empty():  # always one element, so that the following elements keep their positions
        context.get_service()
        if linked_name and linked_name not in site_names and not context.is_anonymized():
            missing, current = escape_markdown(linked_name), escape_markdown(navigation.site_name)
            st.warning(f"There is no site named {missing} here, so this is {current}.")
        elif context.is_anonymized() and not is_presenting:
            st.markdown(":violet-badge[:material/visibility_off: Scratch copy] Verdicts and changes are not kept.")
    if with_meter:
        notice = st.empty()
        with row:
            is_link_valid = show_meter_selector()
        if not is_link_valid:
            current = escape_markdown(context.get_config().get_display_name(context.get_meter_name()))
            notice.warning(f"This site has no readings for the meter in that link, so this is {current}.")


def show_meter_selector() -> bool:
    """Return False if the URL names an unknown meter. A renamed meter is also found by its name in the files."""
    meters, get_display_name = list(context.get_meter_summaries()), context.get_config().get_display_name
    linked = next(reversed(session.QueryParameter(session.METER).get_all()), None)
    is_new_link = linked is not None and not session.METER.exists()
    is_label = linked in {get_display_name(meter) for meter in meters}
    if is_new_link and not is_label and linked in meters:
        session.METER.set(linked)
    _show_selector("Meter", session.METER, meters, ":material/speed:", get_display_name)
    return not is_new_link or is_label or linked in meters


def _show_selector(
    label: str, key: session.WidgetKey[str], options: list[str], icon: str, format_option: Callable[[str], str] = str
) -> None:
    if len(values := session.QueryParameter(key).get_all()) > 1:
        # Streamlit appends a link's value to the one in the URL. Setting the widget leaves only the link's.
        key.set(next((option for option in options if format_option(option) == values[-1]), options[0]))
    st.selectbox(
        label,
        options,
        format_func=format_option,
        key=key,
        bind="query-params",
        on_change=session.INCIDENT.clear,  # it may not belong to the new selection
        icon=icon,
        label_visibility="collapsed",
        width=250,
    )


def show_reset_demo_button() -> None:
    if context.get_real_site_name() == demo.SITE_NAME:
        tooltip = "Drops the verdicts, settings and slides that you changed in the demo."
        icon = ":material/restart_alt:"
        if st.button("Reset the demo", help=tooltip, icon=icon, type="tertiary", on_click=context.reset_demo):
            st.toast("The demo is as new.", icon=":material/check:")
