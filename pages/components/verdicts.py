"""The verdict, assignment and snooze of an incident, with a history in which each decision can be undone."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

import pandas as pd
import streamlit as st

from core.analytics.fixes import is_persistent_waste
from core.domain.incident import Incident
from core.domain.incident_record import Decision, IncidentRecord, Verdict
from core.formatting import format_count, format_date, format_timestamp
from core.reporting.sentences import describe_fix
from core.service.site_service import SiteService
from pages import session
from pages.components import context
from pages.components.links import get_incident_key
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.sign_in import get_user_email
from pages.components.text import escape_markdown

_VERDICT_EFFECTS = {
    Verdict.REAL_FAULT: "The model will not learn these readings as normal.",
    Verdict.FIXED: "Meterwatch will check that use falls back, and count a saving if the fault was persistent.",
    Verdict.EXPECTED_EVENT: "These days will go on the calendar, and will not count as waste.",
    Verdict.NEW_NORMAL: "The model will learn the building's new level from this date.",
    Verdict.FALSE_ALARM: "Alerts like this one will become rarer on this meter.",
}
_DATE_LABELS = {
    Verdict.FIXED: "Fixed on",
    Verdict.EXPECTED_EVENT: "Last day of the event",
    Verdict.NEW_NORMAL: "Normal from",
}
_FIX_ALERTS = {"waiting": st.info, "confirmed": st.success, "not fixed": st.warning}


def show_verdict_panel(record: IncidentRecord, group: Sequence[Incident]) -> None:
    """Show the decisions on `record`. A new one can apply to all of its `group`."""
    service, incident = context.get_service(), record.incident
    today = pd.Timestamp.now(service.timezone).date()
    with st.card("Verdict", icon=":material/rate_review:", height="content"):
        _show_badges(record, today)
        if record.verdict == Verdict.FIXED:
            _show_fix_check(service, record)
        if context.can_decide():
            # The key changes with each decision, which resets the inputs.
            _show_inputs(service, incident, group, today, f"{get_incident_key(incident)} {len(record.history)}")
        elif not record.history:
            st.caption("None yet. Only editors can give one.")
        for decision in reversed(record.history):
            _show_decision(service, decision)


def show_new_normal_buttons(record: IncidentRecord, group: Sequence[Incident], keep_selected: bool = False) -> None:
    """If `record` asks whether it is the new normal, show a button for each answer.

    The verdict also applies to the members of its `group` that ask the same, and to their sub-meters.
    `keep_selected` puts it in the URL, so that the Incidents page still shows it once the filter hides it.
    """
    if not record.incident.is_possible_new_normal or record.verdict or not context.can_decide():
        return
    meters = {incident.meter for incident in group if incident.is_possible_new_normal}
    incidents = [incident for incident in group if incident.is_possible_new_normal or incident.counted_in in meters]
    answers = {Verdict.NEW_NORMAL: "Yes, it is the new normal", Verdict.REAL_FAULT: "No, it is a fault"}
    with st.container(horizontal=True, gap="xsmall"):
        for verdict, label in answers.items():
            key, effect = f"{verdict} {get_incident_key(record.incident)}", _VERDICT_EFFECTS[verdict]
            if st.button(label, key, effect, size="small"):
                context.get_service().record_verdict(incidents, verdict, author=get_user_email())
                if keep_selected:
                    session.INCIDENT.set(get_incident_key(record.incident))
                rerun_with_toast(f"Saved as {verdict}. You can undo it on the Incidents page.")


def _show_badges(record: IncidentRecord, today: date) -> None:
    badges = [f":blue-badge[{record.verdict_decision.summary}]"] if record.verdict_decision else []
    if record.assignee:
        badges.append(f":gray-badge[:material/person: {escape_markdown(record.assignee)}]")
    if record.snoozed_until and record.is_snoozed(today):
        badges.append(f":gray-badge[:material/snooze: Until {format_date(record.snoozed_until, short=True)}]")
    if badges:
        st.markdown(" ".join(badges))


def _show_fix_check(service: SiteService, record: IncidentRecord) -> None:
    ledger = service.load_ledger()
    if fix := next((each for each in ledger.fixes if record.id in each.record_ids), None):
        _FIX_ALERTS[fix.state](escape_markdown(describe_fix(fix, ledger.config.prices)))


@st.fragment
def _show_inputs(service: SiteService, incident: Incident, group: Sequence[Incident], today: date, key: str) -> None:
    verdict = st.pills("What was it?", list(Verdict), format_func=str.capitalize, key=f"verdict {key}")
    if verdict:
        st.caption(_VERDICT_EFFECTS[verdict])
    day = _show_date_input(verdict, incident, today, key) if verdict in _DATE_LABELS else None
    if is_date_missing := verdict == Verdict.FIXED and day is None:
        st.caption("Give the day the work was done. If it stopped by itself, choose Real fault: that claims no saving.")
    note = st.text_input("Note", placeholder="What you found or did", max_chars=500, key=f"note {key}")
    group_label = f"Apply to the whole event: {format_count(len({member.meter for member in group}), 'meter')}"
    incidents = group if len(group) > 1 and st.checkbox(group_label, True, key=f"group {key}") else [incident]
    author = get_user_email()

    def save_decision(save: Callable[[], object], date_label: str = "") -> None:
        with catch_errors({"day": date_label}):
            save()
            session.INCIDENT.set(get_incident_key(incident))  # keep it selected, even if the filter now hides it
            st.rerun()

    with st.container(horizontal=True):
        is_disabled = not verdict or is_date_missing
        if st.button("Save verdict", f"save {key}", type="primary", disabled=is_disabled) and verdict:
            date_label = _DATE_LABELS.get(verdict, "")
            save_decision(lambda: service.record_verdict(incidents, verdict, note, author, day), date_label)
        with st.popover("Assign", icon=":material/person:"), st.form(f"assign {key}", border=False):
            person = st.text_input("To whom?", max_chars=80, help="Leave it empty to take the assignment away.")
            if st.form_submit_button("Assign it"):
                save_decision(lambda: service.assign_incidents(incidents, person, note, author))
        with st.popover("Snooze", icon=":material/snooze:"), st.form(f"snooze {key}", border=False):
            until = st.date_input("Until", today + timedelta(7), today + timedelta(1), format="YYYY-MM-DD")
            if st.form_submit_button("Snooze it"):
                save_decision(lambda: service.snooze_incidents(incidents, until, note, author), "Until")


def _show_date_input(verdict: Verdict, incident: Incident, today: date, key: str) -> date | None:
    first_day, last_day = incident.start.date(), (incident.end - pd.Timedelta(seconds=1)).date()
    # A saving requires that the fault stopped at the fix. A default of `last_day` would always satisfy that check.
    past_fix_day = None if is_persistent_waste(incident) else last_day
    default, minimum = {
        Verdict.FIXED: (max(today, last_day) if incident.is_open else past_fix_day, first_day),
        Verdict.EXPECTED_EVENT: (last_day, first_day),
        Verdict.NEW_NORMAL: (first_day, None),
    }[verdict]
    label = _DATE_LABELS[verdict]
    return st.date_input(label, default, minimum, format="YYYY-MM-DD", width=200, key=f"day {verdict} {key}")


def _show_decision(service: SiteService, decision: Decision) -> None:
    style = "~~" if decision.is_undone else "**"
    summary = f"{style}{escape_markdown(decision.summary)}{style} {escape_markdown(decision.note)}"
    byline = ", ".join(filter(None, [format_timestamp(decision.created_at), decision.author]))
    if decision.is_undone:
        byline += f". Undone by {decision.undone_by}" if decision.undone_by else ". Undone"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"{summary}  \n:small[:gray[{escape_markdown(byline)}]]", width="stretch")
        can_undo = context.can_decide() and not decision.is_undone
        if can_undo and st.button("Undo", f"undo {decision.id}", icon=":material/undo:", type="tertiary"):
            service.undo_decision(decision.id, get_user_email())
            st.rerun()
