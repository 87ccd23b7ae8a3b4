"""The tab's experiments in the URL, so that a reload or a shared link restores them.

`?experiment=` is the digest of the current site's experiment in the link store, and `?table=` that of the table's.
"""

from dataclasses import dataclass, field, replace

import streamlit as st

from core.errors import MeterwatchError
from core.evaluation.experiment import Experiment, FileReference, decode_experiment, encode_experiment, remove_names
from core.service import experiments
from core.service.experiments import get_link_store
from pages import session
from pages.components import context, model_context
from pages.components.explore import table_state
from pages.components.text import escape_markdown


@dataclass
class _LinksState:
    written_digests: set[str] = field(default_factory=set)
    """A quick second click sends the URL from before the first, which must not undo it."""


def restore_temporary_site() -> None:
    """In a new tab, open the tried file or the edited demo that the URL refers to. Call it before the header."""
    try:
        experiment = _read_link(session.EXPERIMENT)
        if experiment and experiment.file and not context.has_temporary_site(experiment.file.name):
            service = experiments.restore_site_copy(context.get_workspace(), experiment.file.digest)
            context.add_temporary_site(experiment.file.name, service)
    except MeterwatchError as error:
        _show_broken_link(error, "This page shows the site's own choices instead.")
        session.EXPERIMENT.clear()


def restore_experiments() -> None:
    """Adopt the experiments in the URL if it came from elsewhere, and otherwise write this tab's to it."""
    if experiment := _read_link(session.EXPERIMENT):
        if context.is_anonymized():
            experiment = remove_names(experiment)
        is_same_site = experiment.file and experiment.file.name == context.get_site_name()
        model_context.set_experiment(experiment if is_same_site else replace(experiment, file=None))
    try:
        if experiment := _read_link(session.TABLE):
            table_state.open_experiment(experiment)
    except MeterwatchError as error:
        _show_broken_link(error, "Open the table again on the Any table page.")
        table_state.open_experiment(Experiment())
    update_links()


def update_links() -> None:
    """Call it after a choice changes, and before any slow computation."""
    if service := context.pop_edited_temporary_site():
        file = FileReference(context.get_site_name(), experiments.store_site_copy(context.get_workspace(), service))
        model_context.set_experiment(replace(model_context.get_experiment(), file=file))
    _write_link(session.EXPERIMENT, model_context.get_experiment(), Experiment())
    _write_link(session.TABLE, table_state.get_experiment(), table_state.DEMO_EXPERIMENT)


def _read_link(parameter: session.QueryParameter) -> Experiment | None:
    digest, state = parameter.get(), session.get_state(_LinksState)
    if not digest or (digest in state.written_digests and not session.is_history_navigation()):
        return None
    return decode_experiment(get_link_store(context.get_workspace(), "choices").read_file(digest))


def _write_link(parameter: session.QueryParameter, experiment: Experiment, default: Experiment) -> None:
    if experiment == default:
        parameter.clear()
        return
    digest = get_link_store(context.get_workspace(), "choices").write_file(encode_experiment(experiment))
    session.get_state(_LinksState).written_digests.add(digest)
    if parameter.get() != digest:
        parameter.set(digest)


def _show_broken_link(error: MeterwatchError, remedy: str) -> None:
    st.warning(f"{escape_markdown(error)} {remedy}", icon=":material/link_off:")
