"""Importing reviewed files into a site, and listing or undoing earlier imports."""

from dataclasses import dataclass
from typing import NoReturn, get_args

import pandas as pd
import streamlit as st

from core.formatting import format_timestamp
from core.io.feed.source import Convention, Interpretation
from core.io.read_options import Alignment
from core.service.bill_matches import link_matching_bills
from core.service.file_import import ImportPreview, import_files, resolve_target
from core.service.site_service import SiteService
from pages import session
from pages.components import context
from pages.components.messages import catch_errors, show_error
from pages.components.text import escape_markdown
from pages.components.upload_review import UploadReview, clear_uploads

_MAX_LISTED_IMPORTS = 10
_MAX_LISTED_PROBLEMS = 5


@dataclass
class _NoticeState:
    message: str | None = None


def rerun_with_notice(message: str) -> NoReturn:
    session.get_state(_NoticeState).message = message
    st.rerun()


def show_pending_notice() -> None:
    state = session.get_state(_NoticeState)
    if state.message:
        st.success(escape_markdown(state.message), icon=":material/check_circle:")
        st.page_link("pages/overview.py", label="See what needs a look", icon=":material/arrow_forward:")
        state.message = None


def show_import_form(review: UploadReview) -> None:
    workspace = context.get_workspace()
    site_names = list(dict.fromkeys([*workspace.list_site_names(), review.title]))
    name = st.selectbox(
        "Site to keep them in: pick one, or type a name",
        site_names,
        site_names.index(review.site_name if review.site_name in site_names else review.title),
        key=f"site for {review.key}",
        accept_new_options=True,
        width=320,
    )
    service = workspace.find_site(name) if name else None
    if (service.name if service else "") != review.site_name:
        review.site_name = service.name if service else ""
        st.rerun()  # the files are read by that site's conventions, and compared with its readings
    preview, is_blocked = review.get_preview(), not name
    if service and service.timezone != review.timezone:
        st.caption(f"This site's time zone is {escape_markdown(service.timezone)}. Choose that above, or another site.")
        is_blocked = True
    else:
        is_blocked |= not _show_changes(preview, review.key)
    label = "Keep in this site" if service else "Keep in a new site"
    if st.button(label, type="primary", icon=":material/save:", disabled=is_blocked) and name:
        with catch_errors():
            with st.spinner("Storing"):
                target = resolve_target(workspace, name, review.timezone)
                record = import_files(target, review.files, review.options, force=bool(preview.warnings))
                stored = workspace.get_site(target.name)
                link_matching_bills(stored)
                stored.infer_sub_meters()
            context.select_site(target.name)
            clear_uploads()
            rerun_with_notice(record.summary)


def _show_changes(preview: ImportPreview, key: str) -> bool:
    """Show what the import would change, and return whether it may go ahead."""
    for error in preview.errors[:_MAX_LISTED_PROBLEMS]:
        show_error(error)
    if preview.errors:
        return False
    show_counts(preview)
    for warning in preview.warnings[:_MAX_LISTED_PROBLEMS]:
        st.warning(escape_markdown(warning), icon=":material/warning:")
    return not preview.warnings or st.checkbox("The file is right", key=f"confirm {key} {preview.warnings[0]}")


def show_counts(preview: ImportPreview) -> None:
    for label, counts in (("Readings", preview.counts), ("Bills", preview.bill_counts)):
        table = pd.DataFrame.from_dict(counts, orient="index", columns=["New", "Changed", "Unchanged"])
        if counts:
            totals = ", ".join(f"**{count:,}** {str(name).lower()}" for name, count in table.sum().items())
            st.markdown(f"{label}: {totals}.")
        if len(table) > 1 and table["Changed"].any():
            st.dataframe(table.sort_values("Changed", ascending=False).rename_axis("Meter"), width="content")


def show_conventions(service: SiteService) -> None:
    """Show how each meter's files are read, and let an editor correct which end their timestamps mark."""
    meters, conventions = service.list_meters(), service.list_conventions()
    if not meters:
        return
    rows, get_display_name = {}, service.load_config().get_display_name
    for name, meter in meters.items():
        convention, used = conventions.get(name) or (Convention(meter.unit, meter.commodity), Interpretation())
        is_guess = not (convention.stamps or convention.stated_stamps)
        rows[get_display_name(name)] = {
            "Unit in its files": convention.unit or "not recorded",
            "Values": (used.values or "as stored") + " (inferred)" * bool(used.values and not convention.values),
            "A time marks": f"the {used.stamps}" + " (inferred)" * is_guess if used.stamps else "as stored",
        }
    st.header("How each meter is read", anchor=False)
    st.dataframe(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Meter"), alt="Meter conventions")
    if not context.can_edit():
        return
    with st.popover("Correct the times", icon=":material/schedule:"):
        st.write("If a meter's use appears one interval early or late, its stored readings can be moved.")
        names = st.multiselect("Meters", list(meters), list(meters) if len(meters) == 1 else None, get_display_name)
        labels = {"start": "The start of its interval", "end": "The end of its interval"}
        stamps = st.radio("In their files, a time marks", get_args(Alignment), None, labels.__getitem__)
        if st.button("Move the readings", type="primary", disabled=not (names and stamps)) and stamps:
            if (record := service.correct_stamps(names, stamps)).corrected_count + record.added_count:
                rerun_with_notice(f"Times now mark the {stamps}. It can be undone under Imports.")
            st.info("No reading moved: they were read that way already, or their files state both ends.")


def show_import_history(service: SiteService) -> None:
    records = service.list_imports()
    st.header("Imports", anchor=False)
    if not records:
        st.caption("None yet. Drop a file above.")
    if len(records) > _MAX_LISTED_IMPORTS and not st.toggle(f"Show all {len(records):,}"):
        records = records[:_MAX_LISTED_IMPORTS]
    for record in records:
        title = f"{format_timestamp(record.created_at)} · {escape_markdown(record.source[:120])}"
        with st.expander(title + " · undone" * record.is_undone):
            st.markdown(escape_markdown(record.summary))
            st.markdown("\n".join(f"- {escape_markdown(note)}" for note in record.notes[:50]))
            if record.id is not None and not record.is_undone and context.can_edit():
                with st.popover("Undo", icon=":material/undo:", key=f"undo import {record.id}"):
                    st.write("Its new readings and bills are removed, and those that it corrected are put back.")
                    if st.button("Undo this import", f"confirm undo {record.id}", type="primary"):
                        service.undo_import(record.id)
                        rerun_with_notice(f"The import of {record.source} was undone.")
