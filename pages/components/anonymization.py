"""The "Hide real names" toggle. It is kept in the URL for a reload, and in a session cookie for a new tab."""

from dataclasses import dataclass

import streamlit as st

from core.service.anonymization import make_meter_aliases
from pages import session
from pages.components import context

_COOKIE = "meterwatch_nameless"
_cookie_component = st.components.v2.component(
    "cookie", js="export default function ({ data }) { document.cookie = data; }"
)


@dataclass
class _CookieState:
    is_read: bool = False
    is_written: bool = False
    """Whether this tab has hidden names. A tab that never has must not clear the cookie of another."""


def apply_anonymization_cookie() -> None:
    """In a tab's first script run, hide real names if another tab of this browser does."""
    state = session.get_state(_CookieState)
    if not (state.is_read or session.QueryParameter(session.ANONYMIZED).get()) and st.context.cookies.get(_COOKIE):
        session.ANONYMIZED.set(True)
        _select_counterparts(session.QueryParameter(session.SITE).get(), session.QueryParameter(session.METER).get())
    state.is_read = True


def show_anonymize_toggle(is_presenting: bool) -> None:
    """Show the toggle. While it is on, it is on every page and in the URL, so that a reload reveals no name."""
    state, is_in_url = session.get_state(_CookieState), session.QueryParameter(session.ANONYMIZED).get_all()
    if is_presenting or context.is_anonymized() or is_in_url:
        st.toggle(
            "Hide real names",
            key=session.ANONYMIZED,
            help="Every page, and any new tab, shows a scratch copy with numbered meters, and no notes or people.",
            on_change=lambda: _select_counterparts(session.SITE.get(), session.METER.get()),
            bind="query-params",
        )
    state.is_written |= context.is_anonymized()
    if state.is_written:
        expiry = "" if context.is_anonymized() else "; Max-Age=0"
        with st.sidebar:
            _cookie_component(data=f"{_COOKIE}=1; Path=/; SameSite=Lax{expiry}", key="nameless cookie")


def _select_counterparts(site: str | None, meter: str | None) -> None:
    """Select `site` and `meter`, as named before the toggle changed, under their aliases or their real names."""
    site_aliases = context.get_site_aliases()
    real_name = (site or "") if context.is_anonymized() else site_aliases.get(site or "", "")
    if real_name in site_aliases.values():
        context.select_site(real_name)
        service = context.get_real_service(real_name)
        aliases, get_display_name = make_meter_aliases(service), service.load_config().get_display_name
        new_names = {alias: name for name, alias in aliases.items()}
        if context.is_anonymized():
            new_names = {get_display_name(name): alias for name, alias in aliases.items()} | aliases
        if new_name := new_names.get(meter or ""):
            session.METER.set(new_name)
    context.clear_anonymous_copies()
