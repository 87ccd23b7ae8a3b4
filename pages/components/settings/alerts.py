"""The Alerts section: which incidents raise an alert, and the recipients of the digest."""

from base64 import b64encode
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qs, unquote, urlsplit

import streamlit as st

from core.analytics.overview import get_read_until
from core.domain.config import SiteConfig
from core.domain.incident_kind import Kind
from core.domain.recipient import Recipient
from core.reporting.digest.delivery import preview_digest, send_test_message
from core.service import recipients
from core.service.dashboard_url import resolve_dashboard_url
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.settings.editor import ConfigEditor
from pages.components.settings.forms import build_mail_url
from pages.components.settings.schedule_note import show_schedule_note
from pages.components.text import escape_markdown

_URL_TOOLTIP = "A webhook's address from Teams or Slack, or any Apprise address. It is never shown again."
_VARIABLE_TOOLTIP = "The name of a variable that holds the whole address. Set it for the daily run and the dashboard."
_COVERS_TOOLTIP = "A person's buildings are those that list them under People, in the table of buildings."
_FIELDS = {"url": "Address", "url_variable": "Environment variable"}


def show_alerts_section(editor: ConfigEditor) -> None:
    with st.grid(2, min_column_width=380):
        with st.card("What to tell"), st.form("alerts", border=False):
            _show_alert_inputs(editor)
        with st.card("Who gets the digest"):
            for recipient in editor.config.recipients:
                _show_recipient(editor, recipient)
            if not editor.config.recipients:
                st.caption("Nobody yet. It is sent by the daily run, and only when there is news.")
            elif context.is_stored() and not editor.is_read_only:
                show_schedule_note("sends any news")
            if not editor.is_read_only:
                _show_recipient_form(editor)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        person = _select_person(editor.config, "Preview for", "preview person")
        is_preview_requested = st.button("Preview the next digest", icon=":material/visibility:")
    if is_preview_requested:
        _show_digest_preview(person)


def _select_person(config: SiteConfig, label: str, key: str, current: str = "", disabled: bool = False) -> str:
    """Return the selected `Recipient.person`. Without any person to select, show nothing and return ""."""
    people = list(dict.fromkeys(["", *config.list_people(), current]))
    if len(people) == 1 or context.get_service().is_restricted:
        return ""
    return st.selectbox(
        label,
        people,
        people.index(current),
        lambda person: f"Buildings of {person}" if person else "All buildings",
        key=key,
        help=_COVERS_TOOLTIP,
        disabled=disabled,
        width=320,
    )


def _show_alert_inputs(editor: ConfigEditor) -> None:
    config, disabled = editor.config, editor.is_read_only
    with st.container(horizontal=True):
        min_cost = st.number_input(
            "Least cost that alerts",
            min_value=0.0,
            value=float(config.min_alert_cost),
            step=10.0,
            format="%.0f",
            help="Cheaper incidents stay off the Overview and out of the digest. The Incidents page lists them all.",
            disabled=disabled,
        )
        tooltip = "A meter or a feed with no reading for longer than this is news."
        days = st.number_input("Quiet after, days", 1, 90, config.stale_after_days, help=tooltip, disabled=disabled)
    muted = [kind for kind in Kind if kind in config.muted_kinds]
    muted = st.multiselect("Kinds to mute", list(Kind), muted, str.capitalize, placeholder="None", disabled=disabled)
    frequency = st.segmented_control(
        "Send the digest",
        ("daily", "weekly"),
        default=config.digest_frequency,
        required=True,
        format_func=str.capitalize,
        disabled=disabled,
    )
    default_url = SiteConfig.dashboard_url
    url = st.text_input(
        "Dashboard address, for its links",
        "" if config.dashboard_url == default_url else config.dashboard_url,
        placeholder=resolve_dashboard_url(SiteConfig(), context.get_workspace().directory),
        help="Left empty, it is the address at which the dashboard was last served.",
        disabled=disabled,
    )
    url = url.strip() or default_url
    edited = replace(config, min_alert_cost=min_cost, stale_after_days=days, muted_kinds=frozenset(muted))
    editor.show_save_button("Save alerts", partial(replace, edited, digest_frequency=frequency, dashboard_url=url))


def _show_recipient(editor: ConfigEditor, recipient: Recipient) -> None:
    service, disabled = editor.service, editor.is_read_only
    has_url = recipients.find_url(service, recipient) is not None
    if not (has_url or recipient.url_variable or disabled):
        _show_secret_form(editor, recipient)
        return
    with st.form(f"recipient {recipient.key}", border=False), catch_errors():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(escape_markdown(recipient.name), width="stretch")
            is_test_requested = st.form_submit_button("Send a test", disabled=disabled or not has_url)
            _show_remove_button(editor, recipient)
        _show_person_editor(editor, recipient)
        if not has_url:
            st.warning(escape_markdown(recipients.format_missing_secret(recipient)), icon=":material/key_off:")
        elif is_test_requested and not disabled:
            with st.spinner("Sending"):
                send_test_message(service, recipient)
            st.success("The test is sent.")


def _show_person_editor(editor: ConfigEditor, recipient: Recipient) -> None:
    config, disabled = editor.config, editor.is_read_only
    if not (recipient.person or config.list_people()):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = f"person {recipient.key} {recipient.person}"
        person = _select_person(config, "Covers", key, recipient.person, disabled)
        is_submitted = st.form_submit_button("Save", disabled=disabled)
    if is_submitted and not disabled:
        recipients.set_person(editor.service, recipient, person)
        rerun_with_toast("Saved.")
    if recipient.person and not any(each.has_person(recipient.person) for each in config.buildings.values()):
        message = f"No building lists {recipient.person} among its people, so {recipient.name} gets no digest."
        st.warning(escape_markdown(message), icon=":material/domain_disabled:")


def _show_secret_form(editor: ConfigEditor, recipient: Recipient) -> None:
    """Ask for the missing secret of `recipient`. The warning names the server to which a password will be sent."""
    address = urlsplit(recipient.mail_url)
    server = parse_qs(address.query).get("smtp", [address.hostname])[-1]
    account = f"the password of {unquote(address.username or '')} at {server}"
    message = f"{recipient.name} gets no digest until you enter {account if recipient.mail_url else 'its address'}."
    with st.form(f"secret {recipient.key}", border=False), catch_errors():
        st.warning(escape_markdown(message), icon=":material/key:")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            secret = st.text_input("Password" if recipient.mail_url else "Its address", type="password")
            is_submitted = st.form_submit_button("Save", type="primary")
            _show_remove_button(editor, recipient)
        if is_submitted:
            recipients.set_secret(editor.service, recipient, secret)
            rerun_with_toast("Saved.")


def _show_remove_button(editor: ConfigEditor, recipient: Recipient) -> None:
    if st.form_submit_button("Remove", type="tertiary", disabled=editor.is_read_only) and not editor.is_read_only:
        recipients.remove_recipient(editor.service, recipient)
        rerun_with_toast("Saved.")


def _show_recipient_form(editor: ConfigEditor) -> None:
    channels = ["E-mail", "Teams, Slack or other", "From a variable"]
    channel = st.segmented_control("Add a recipient", channels, default="E-mail", required=True)
    # The key changes when a recipient is saved, which resets the form. After an error, the inputs are kept.
    key = str([recipient.secret_id for recipient in editor.config.recipients])
    with st.form("new recipient", border=False), catch_errors(_FIELDS):
        if channel == "E-mail":
            with st.grid(2, min_column_width=170):
                mail_fields = (
                    st.text_input("Send to", placeholder="caretaker@example.org", key=f"to {key}"),
                    st.text_input("Mail server", placeholder="smtp.example.org", key=f"server {key}"),
                    st.text_input("Account to send from", placeholder="energy@example.org", key=f"user {key}"),
                    st.text_input("Its password", type="password", key=f"password {key}"),
                )
        elif channel == "From a variable":
            variable = st.text_input(
                "Environment variable", placeholder="DIGEST_URL", help=_VARIABLE_TOOLTIP, key=f"variable {key}"
            )
        else:
            url = st.text_input("Address", type="password", help=_URL_TOOLTIP, key=f"url {key}")
        name = st.text_input("Name, if you like", placeholder="Caretakers", max_chars=80, key=f"name {key}")
        person = _select_person(editor.config, "Covers", f"person {key}")
        if st.form_submit_button("Add recipient", type="primary"):
            if channel == "From a variable":
                recipients.add_variable_recipient(editor.service, variable, name, person)
            else:
                url = build_mail_url(*mail_fields) if channel == "E-mail" else url
                recipients.add_recipient(editor.service, url, name, person=person)
            rerun_with_toast("Saved.")


def _show_digest_preview(person: str) -> None:
    service = context.get_service()
    if meters := service.list_meters():
        context.get_evaluated_service()
    # A temporary site gets no new readings, so it is previewed as of its last one.
    now = get_read_until(meters) if meters and not context.is_stored() else None
    if message := preview_digest(service, now, person):
        with st.card(escape_markdown(message.subject), icon=":material/mail:", width=680):
            # A data URL has an opaque origin, so the frame has no access to the dashboard.
            encoded_html = b64encode(message.html.encode()).decode()
            st.iframe(f"data:text/html;charset=utf-8;base64,{encoded_html}", height=640, alt="The next digest")
    else:
        st.info("There is no news, so nothing would be sent.")
