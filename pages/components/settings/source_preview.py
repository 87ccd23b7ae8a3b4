"""What a source would import, with the corrections that an upload has."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import streamlit as st

from core.errors import MeterwatchError
from core.io.files import Upload
from core.io.meter_files import read_channels
from core.io.read_options import AmbiguousInputError, ReadOptions
from core.service import sources
from core.service.file_import import ImportPreview
from core.service.site_service import SiteService
from core.sources.protocol import SourceFile
from pages.components.imports import show_counts
from pages.components.messages import show_error
from pages.components.text import escape_markdown
from pages.components.upload_review import READ_PARAMETERS, UploadReview, show_review

_MAX_LISTED_PROBLEMS = 5


@dataclass
class SourcePreview(UploadReview):
    file_errors: list[str] = field(default_factory=list)
    parameters: tuple[str, ...] = READ_PARAMETERS
    """The read options that the user may set."""
    redact_message: Callable[[object], str] = str

    def get_options(self) -> ReadOptions | None:
        return self.options if self.files else None

    def get_preview(self) -> ImportPreview:
        try:
            return super().get_preview()
        except MeterwatchError as error:
            error.args = (self.redact_message(error),)  # it may quote a response, which may repeat a token
            raise


def fetch_preview(service: SiteService, draft: sources.SourceDraft) -> SourcePreview:
    sample, redact_message = sources.fetch_sample(service, draft), sources.create_redactor(service, draft)
    if len(sample) > 1:  # an unreadable file must not hide the others, as it would not stop their import
        checked = [replace(each, error=redact_message(_find_error(service, draft, each))) for each in sample]
        sample = sample if all(file.error for file in checked) else checked
    files = [file for file in sample if not file.error]
    preview = SourcePreview(
        uuid.uuid4().hex,
        [Upload(file.name, file.content) for file in files],
        service.timezone,
        service.name,
        file_errors=[file.error for file in sample if file.error],
        redact_message=redact_message,
    )
    if files:
        preview.options = sources.merge_options(draft.source, files[0])
        if files[0].options.values:  # the connector wrote the file, which leaves nothing open
            preview.parameters = ()
    return preview


def _find_error(service: SiteService, draft: sources.SourceDraft, file: SourceFile) -> str:
    if file.error:
        return file.error
    try:
        with suppress(AmbiguousInputError):  # the preview asks for the option
            read_channels(Upload(file.name, file.content), service.timezone, sources.merge_options(draft.source, file))
    except MeterwatchError as error:
        return str(error)
    return ""


def show_preview(preview: SourcePreview) -> None:
    for message in preview.file_errors:
        st.warning(escape_markdown(message), icon=":material/warning:")
    if not preview.files:
        st.info("There is nothing new to import.", icon=":material/info:")
        return
    names = ", ".join(dict.fromkeys(file.name for file in preview.files))
    is_partial = len(preview.files) + len(preview.file_errors) == sources.SAMPLE_FILE_COUNT
    scope = "The first part of what is new" if is_partial else "All that is new"
    st.caption(escape_markdown(f"{scope}: {names}. Nothing is imported yet. Save keeps your corrections."))
    counts_container = st.container()
    if show_review(preview, preview.parameters):
        with counts_container:
            result = preview.get_preview()
            show_counts(result)
            for error in result.errors[:_MAX_LISTED_PROBLEMS]:
                show_error(error)
            for warning in result.warnings[:_MAX_LISTED_PROBLEMS]:
                st.warning(escape_markdown(warning), icon=":material/warning:")
