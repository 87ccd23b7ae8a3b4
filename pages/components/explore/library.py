"""The popover that saves, opens and deletes named experiments."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from core.evaluation.experiment import Experiment
from core.service.experiments import MAX_NAME_LENGTH, ExperimentLibrary
from core.storage.experiments import ExperimentScope
from pages.components import context, model_context
from pages.components.explore import table_state
from pages.components.explore.model_inputs import create_popover
from pages.components.messages import catch_errors
from pages.components.sign_in import get_user_email
from pages.components.text import escape_markdown


def show_site_experiments() -> None:
    experiment = model_context.get_experiment()
    if context.is_stored():
        scope, audience = ExperimentScope(context.get_service().id), "Monitoring is not affected."
    else:
        scope = ExperimentScope(subject=f"site {context.get_site_name()}", owner=get_user_email())
        audience = "Only you see it."

    def open_experiment(saved: Experiment) -> None:
        model_context.set_experiment(replace(saved, file=experiment.file))

    # Explicit settings, so that the experiment is unchanged when the site's own settings change.
    overrides = replace(experiment.overrides, settings=model_context.get_settings())
    _show_library(scope, replace(experiment, overrides=overrides, file=None), open_experiment, audience)


def show_table_experiments() -> None:
    scope, note = (
        ExperimentScope(subject="table", owner=get_user_email()),
        "Only you see it. Backups include its table.",
    )
    _show_library(scope, table_state.get_experiment(), table_state.open_experiment, note)


def _show_library(
    scope: ExperimentScope, experiment: Experiment, open_experiment: Callable[[Experiment], None], note: str
) -> None:
    library, is_read_only = ExperimentLibrary(context.get_workspace(), scope), not context.can_edit()
    with create_popover("Experiments", "bookmarks"), catch_errors():
        with st.form("experiment", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name of the experiment", max_chars=MAX_NAME_LENGTH, disabled=is_read_only)
            is_submitted = st.form_submit_button("Save", icon=":material/bookmark_add:", disabled=is_read_only)
        if is_read_only:
            st.caption("Only editors can save one. The page's address keeps your choices, so bookmark it.")
        else:
            st.caption(f"Saves these choices and the pinned runs. {note}")
        if is_submitted:
            with catch_errors():
                library.save_experiment(name, experiment)
        for name in library.list_names():
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.markdown(escape_markdown(name), width="stretch")
                if st.button("Open", f"open experiment {name}", size="small"):
                    open_experiment(library.load_experiment(name))
                    st.rerun()
                if st.button("Delete", f"delete experiment {name}", type="tertiary", disabled=is_read_only):
                    library.delete_experiment(name)
                    st.rerun()
