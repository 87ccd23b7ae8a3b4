"""Runs compared on the same holdout weeks, with confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from core.evaluation.comparison import Comparison, find_latest_start
from core.evaluation.meter_study import MeterStudy
from core.evaluation.runs import Run, append_run
from core.evaluation.study import Study
from core.evaluation.sweeps import SWEEPS
from core.formatting import format_count, format_date
from core.service.cache import compute_digest
from pages import session
from pages.components import context, model_context
from pages.components.explore.links import update_links
from pages.components.explore.scores import show_comparison
from pages.components.explore.study_selector import StudyContext, activate_run, select_study
from pages.components.messages import DEFAULT_FIELDS, catch_errors
from pages.components.text import escape_markdown

_FIXED_CHOICES = {"learn_until": "In a comparison, every run learns up to the same days."}


@dataclass
class _CompareState:
    is_cancelled: bool = False


def show_compare() -> None:
    subject = select_study("Did that help? An answer with an interval, from weeks that no model saw.", _FIXED_CHOICES)
    # Calendar overrides belong to each run, so that they can be compared too.
    current = Run("", subject.study.settings)
    if not subject.is_table:
        current = replace(current, overrides=model_context.get_overrides().calendar)
    with st.container(border=True):
        _show_list_inputs(subject, current)
    if not (runs := _list_runs(subject, current)):
        st.info("Pin these settings, change one, and pin again. Or start with a sweep.", icon=":material/balance:")
        return
    if sweep := subject.get_experiment().sweep:
        st.caption(f"{SWEEPS[sweep].description} It starts from the choices above, and follows them.")
    elif _attach_calendar(subject, current) not in runs:
        st.info("The choices above are not among these runs. Pin them to compare them too.", icon=":material/push_pin:")
    with st.container(), catch_errors(DEFAULT_FIELDS):
        _show_results(subject, runs, sweep or "Pinned")
    _show_run_actions(subject, runs)


def _update_experiment(subject: StudyContext, **changes: Any) -> None:
    subject.set_experiment(replace(subject.get_experiment(), **changes))
    session.get_state(_CompareState).is_cancelled = False


def _show_list_inputs(subject: StudyContext, current: Run) -> None:
    with st.form("pin", clear_on_submit=True, border=False), st.container(horizontal=True, gap="xsmall"):
        name = st.text_input("Name of this run", placeholder="Name (optional)", label_visibility="collapsed", width=280)
        is_submitted = st.form_submit_button("Pin these settings", icon=":material/push_pin:", type="primary")
    if is_submitted:
        with catch_errors():
            runs = append_run(subject.get_experiment().pinned_runs, replace(current, name=name))
            _update_experiment(subject, pinned_runs=tuple(runs), sweep=None)
            update_links()
    experiment = subject.get_experiment()

    def show_list_button(label: str, sweep: str | None, tooltip: str, is_disabled: bool = False) -> None:
        icon = ":material/check:" if sweep == experiment.sweep else None
        changes = {"sweep": sweep, "reference": None}
        st.button(
            label,
            help=tooltip,
            on_click=_update_experiment,
            args=(subject,),
            kwargs=changes,
            icon=icon,
            disabled=is_disabled,
        )

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption("Or sweep:", width="content")
        for title, sweep in SWEEPS.items():
            reason = sweep.get_disabled_reason(subject.study)
            show_list_button(title, title, reason or sweep.description, bool(reason))
        if experiment.sweep and experiment.pinned_runs:
            show_list_button(
                f"Back to {format_count(len(experiment.pinned_runs), 'pinned run')}", None, "They are kept."
            )


def _list_runs(subject: StudyContext, current: Run) -> list[Run]:
    """Return the selected list, with its reference first. A sweep is rebuilt from the `current` choices."""
    experiment, runs = subject.get_experiment(), list[Run]()
    if not (sweep := SWEEPS.get(experiment.sweep or "")):
        runs = list(experiment.pinned_runs)
    elif reason := sweep.get_disabled_reason(subject.study):
        st.warning(escape_markdown(f"{experiment.sweep} cannot be swept. {reason}"), icon=":material/warning:")
    else:
        runs = [replace(run, overrides=current.overrides) for run in sweep.make_runs(subject.study)]
    return sorted((_attach_calendar(subject, run) for run in runs), key=lambda run: run.name != experiment.reference)


def _attach_calendar(subject: StudyContext, run: Run) -> Run:
    """Return `run` with the meter's calendar as it is saved now, and the run's own holidays."""
    if subject.is_table:
        return run
    site = run.overrides.apply_to(model_context.get_saved_site())
    return replace(run, calendar=site.get_configured_calendar(context.get_meter_name()))


@st.cache_resource(max_entries=6, ttl="2h", show_spinner=False)
def _get_cached_comparison(_study: Study, data_key: str, start: object) -> Comparison:
    return Comparison(_study)


def _get_comparison(subject: StudyContext, runs: Sequence[Run]) -> Comparison:
    study, data_key = subject.study.with_settings(find_latest_start(runs).settings), subject.data_key
    if isinstance(study, MeterStudy):
        study = replace(study, site=model_context.get_saved_site())
        data_key = f"{compute_digest(study.site)} {study.meter}"
    return _get_cached_comparison(study, data_key, str(study.span[0]))


def _show_results(subject: StudyContext, runs: list[Run], list_name: str) -> None:
    comparison, state = _get_comparison(subject, runs), session.get_state(_CompareState)
    first_day, last_day = comparison.holdout_period
    with (placeholder := st.empty()).container(horizontal=True, vertical_alignment="center"):
        if (pending := len(comparison.list_pending_runs(runs))) and state.is_cancelled:
            remaining = format_count(pending, "run")
            st.caption(f"Cancelled with {remaining} to go. Finished trials are kept.", width="content")
            st.button("Carry on", icon=":material/play_arrow:", on_click=_update_experiment, args=(subject,))
        elif pending:
            # The click reruns the script, which interrupts the evaluation at its next progress update.
            st.button("Cancel", on_click=setattr, args=(state, "is_cancelled", True))
            bar = st.progress(0.0)
            comparison.evaluate_runs(runs, lambda done, run: bar.progress(done, f"Trying {escape_markdown(run.name)}"))
            placeholder.empty()

    for run in runs:
        if reason := comparison.failures.get(run):
            st.warning(escape_markdown(f"{run.name} could not be tried. {reason}"), icon=":material/warning:")
    if len(report := comparison.build_report(runs)):
        show_comparison(report.assign(about=subject.name, unit=subject.unit), runs, subject.unit, list_name)
    st.caption(
        f"Every run is judged on the same {format_count(((last_day - first_day).days + 1) // 7, 'week')}, "
        f"{format_date(first_day, short=True)} to {format_date(last_day, short=True)}, "
        f"in {format_count(len(comparison.splits), 'forward-moving split')}."
    )
    if len({run.settings.windows.gap_hours < 24 for run in runs}) > 1:
        st.caption(":material/warning: A gap under a day makes any model look better, and blinds it to lasting faults.")


def _show_run_actions(subject: StudyContext, runs: list[Run]) -> None:
    experiment, by_name = subject.get_experiment(), {run.name: run for run in runs}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        name = st.selectbox("Run", list(by_name), width=260)
        st.button("Use these settings", icon=":material/check:", on_click=activate_run, args=(by_name[name],))
        options: dict[str, Any] = {"on_click": _update_experiment, "args": (subject,)}
        st.button("Compare with this run", icon=":material/flag:", kwargs={"reference": name}, **options)
        if not experiment.sweep:
            others = tuple(run for run in experiment.pinned_runs if run.name != name)
            st.button("Remove", icon=":material/delete:", type="tertiary", kwargs={"pinned_runs": others}, **options)
