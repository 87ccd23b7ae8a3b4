"""The Backup section: backing up, restoring and deleting."""

from collections.abc import Callable
from datetime import date

import streamlit as st

from core.formatting import format_count
from core.io.files import Upload
from core.service.bills import list_billed_meters
from core.storage.backup import is_wal_mode, list_daily_backups
from pages import session
from pages.components import context
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.settings.editor import ConfigEditor
from pages.components.text import escape_markdown

_UPLOADER = session.InputGroup("backup")


def show_backup_section(editor: ConfigEditor) -> None:
    if editor.is_read_only:
        st.caption("Only editors can back up, restore or delete.")
        return
    workspace = context.get_workspace()
    with st.grid(2, min_column_width=380):
        with st.card("Back up"):
            sites = format_count(len(workspace.list_site_names()), "stored site")
            st.write(f"One file with everything in your {sites} but passwords and tokens.")
            filename = f"meterwatch-{date.today()}.sqlite"
            st.download_button("Download a backup", workspace.create_backup_bytes, filename, icon=":material/download:")
            if paths := list_daily_backups(workspace.database):
                st.caption(f"The daily run keeps backups too. The newest is {escape_markdown(paths[0])}.")
            else:
                st.caption("There is no daily backup yet. The daily run writes them.")
        with st.card("Restore"):
            files = st.file_uploader("A backup", accept_multiple_files=True, key=_UPLOADER.get_key("uploader"))
            if st.button("Restore", icon=":material/history:", disabled=not files) and files:
                uploads = {file.name: Upload(file.name, file.getvalue()) for file in files}
                backups = [each for name, each in uploads.items() if not name.endswith(("-wal", "-shm"))]
                if len(backups) == 1:
                    _confirm_restore(backups[0], uploads.get(f"{backups[0].name}-wal"))
                else:
                    st.error("Choose one backup, with its -wal file if it has one.", icon=":material/error:")
    if context.is_stored():
        with st.card("Delete"), st.container(horizontal=True, vertical_alignment="bottom"):
            _show_delete_buttons(editor)


def _show_delete_buttons(editor: ConfigEditor) -> None:
    service, meters = editor.service, list(editor.service.list_meters() | list_billed_meters(editor.service))

    def delete_site() -> None:
        context.get_workspace().delete_site(service.name)
        context.select_site(context.list_site_names()[0])

    get_display_name = editor.config.get_display_name
    meter = st.selectbox("Meter to delete", meters, None, get_display_name, width=320, disabled=len(meters) < 2)
    if st.button("Delete meter", icon=":material/delete:", disabled=not meter) and meter:
        _confirm_deletion(get_display_name(meter), lambda: service.delete_meter(meter))
    if st.button("Delete the whole site", icon=":material/delete_forever:"):
        _confirm_deletion(service.name, delete_site)


@st.dialog("Delete for good?")
def _confirm_deletion(name: str, delete: Callable[[], object]) -> None:
    subject = f"**{escape_markdown(name)}**"
    st.write(f"This deletes {subject} with its readings, bills, incidents and verdicts. Only a backup brings it back.")
    _show_confirm_buttons("Yes, delete it", delete, f"{name} is deleted.")


@st.dialog("Replace every stored site?")
def _confirm_restore(backup: Upload, wal: Upload | None) -> None:
    def restore_backup() -> None:
        context.get_workspace().restore_backup(backup, wal)
        _UPLOADER.reset()
        context.select_site(context.list_site_names()[0])

    st.write(f"Every site goes back to how it is in **{escape_markdown(backup.name)}**, for everyone.")
    st.caption("What is stored now is kept in the workspace's folder, in a new before-restore file.")
    label = "Yes, restore it"
    if is_wal_mode(backup.content) and not wal:
        label = "There is none, restore it"
        st.warning(
            f"This is a copy of a live database. Is there a **{escape_markdown(backup.name)}-wal** beside it? That "
            "file holds its latest changes: cancel, and choose both."
        )
    _show_confirm_buttons(label, restore_backup, "The backup is restored.")


def _show_confirm_buttons(label: str, action: Callable[[], object], success_message: str) -> None:
    with st.container(horizontal=True):
        is_confirmed = st.button(label, type="primary", disabled=not context.can_edit())
        if st.button("Cancel"):
            st.rerun()
    if is_confirmed and context.can_edit():
        with catch_errors():
            action()
            rerun_with_toast(success_message)
