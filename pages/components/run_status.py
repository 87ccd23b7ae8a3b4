"""The last and next daily run, its progress, and the Run now button. All are read from the workspace, not the tab."""

import streamlit as st

from core.reporting.run_health import describe_runs, describe_state, list_error_messages
from core.service.health import RunHealth, check_health
from core.service.scheduler import start_run
from core.storage.run_status import read_run_status
from pages.components import context
from pages.components.links import show_page_link
from pages.components.messages import catch_errors
from pages.components.text import escape_markdown

_PROGRESS_INTERVAL_SECONDS = 1
_IDLE_INTERVAL_SECONDS = 30


def show_run_summary() -> None:
    """Show the status in one row, with a warning if the run needs attention, for a stored site."""
    if not context.is_stored():
        return
    health = check_health(context.get_workspace())
    last_run = health.status.last_run
    is_manual = not health.schedule and (not last_run or last_run.trigger == "button")
    needs_attention = {
        "ok": False,
        "never_run": False,
        "problems": context.can_edit(),
        "overdue": not is_manual,
    }.get(health.state, True)
    with st.container(gap="xsmall"):  # always one element, so that the following elements keep their positions
        if needs_attention:
            _show_state(health)
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            times = describe_runs(health, context.get_service().timezone)
            st.caption(" ".join(f"{label}: {text}." for label, text in times.items()), width="content")
            if context.can_edit():
                _show_run_button(health, is_compact=True)
                if needs_attention or is_manual:
                    label = "See why" if needs_attention else "Schedule it"
                    show_page_link("settings", label, "schedule", section="Daily run")
        _watch_status(health)


def show_run_details() -> None:
    health = check_health(context.get_workspace())
    _show_state(health)
    st.markdown("  \n".join(f"**{label}:** {text}" for label, text in describe_runs(health).items()))
    if context.can_edit():
        if messages := list_error_messages(health):
            st.markdown("\n".join(f"- {escape_markdown(' '.join(message.split()))}" for message in messages))
        _show_run_button(health, is_compact=False)
    _watch_status(health)


def _show_state(health: RunHealth) -> None:
    if health.state in ("ok", "never_run"):
        st.markdown(describe_state(health))
    elif health.state == "problems":
        st.warning(describe_state(health), icon=":material/warning:")
    else:
        st.error(describe_state(health), icon=":material/error:")


def _show_run_button(health: RunHealth, is_compact: bool) -> None:
    is_clicked = st.button(
        "Run now",
        help="Fetches, imports and judges every stored site, and sends the digests that are due.",
        type="tertiary" if is_compact else "secondary",
        icon=":material/play_arrow:",
        disabled=bool(health.status.current_run),
    )
    if is_clicked:
        with catch_errors():
            with st.spinner("Starting"):
                start_run(context.get_workspace(), "button")
            st.rerun()


def _watch_status(health: RunHealth) -> None:
    """Show the progress of a current run, and rerun the page when a run starts or ends."""
    shown = health.status

    @st.fragment(run_every=_PROGRESS_INTERVAL_SECONDS if shown.current_run else _IDLE_INTERVAL_SECONDS)
    def show_progress_bar() -> None:
        status = read_run_status(context.get_workspace().directory)
        if (status.last_started_at, status.last_run) != (shown.last_started_at, shown.last_run):
            st.rerun()
        if run := status.current_run:
            st.progress(run.fraction_done, escape_markdown(run.step) if context.can_edit() else "Running")

    show_progress_bar()
