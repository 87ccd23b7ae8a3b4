"""The form of one source. It is built from the fields that the source's connector declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NoReturn

import streamlit as st

from core.errors import MeterwatchError
from core.io.limits import MAX_SPAN_YEARS
from core.service import sources
from core.service.site_service import SiteService
from core.service.source_secrets import has_secrets
from core.service.sources import SourceDraft
from core.sources.protocol import Field, SetUp
from core.sources.registry import CONNECTOR_LABELS, load_connector
from core.sources.source import Source
from pages import session
from pages.components.messages import catch_errors, rerun_with_toast
from pages.components.settings.source_preview import SourcePreview, fetch_preview, show_preview
from pages.components.text import escape_markdown

_INPUTS = session.InputGroup("source")
_LABELS = {"name": "Name", "backfill_from": "Fetch readings from", "stale_after_days": "Report after, days"}


@dataclass
class SourceForm:
    kind: str
    stored: Source | None
    is_preview_requested: bool
    is_collapsed: bool
    """Whether the inputs are hidden at first, so that the preview is in view."""
    connected: Source | None = None
    """The draft after its set-up, with the pinned values."""
    set_up: SetUp = field(default_factory=SetUp)
    preview: SourcePreview | None = None


@dataclass
class _FormState:
    form: SourceForm | None = None


def get_open_form() -> SourceForm | None:
    return session.get_site_state(_FormState).form


def open_form(kind: str, stored: Source | None = None, is_preview_requested: bool = False) -> NoReturn:
    session.get_site_state(_FormState).form = SourceForm(kind, stored, is_preview_requested, is_preview_requested)
    _INPUTS.reset()
    st.rerun()


def show_source_form(service: SiteService, form: SourceForm) -> None:
    fields = load_connector(form.kind).FIELDS
    with st.card(CONNECTOR_LABELS[form.kind], width=720):
        with st.expander("Its settings") if form.is_collapsed else st.container():
            build_draft = _show_inputs(service, form, fields)
        for note in form.set_up.notes:
            st.info(escape_markdown(note), icon=":material/link:")
        with st.container(horizontal=True):
            has_set_up = any(each.is_listed or each.type == "pinned" for each in fields)
            is_set_up_requested = has_set_up and st.button("Connect", icon=":material/link:")
            is_test_requested = st.button("Test", icon=":material/cable:")
            form.is_preview_requested |= st.button("Preview", icon=":material/visibility:")
            is_save_requested = st.button("Save", type="primary")
            if st.button("Cancel", type="tertiary"):
                _close_form()
                st.rerun()
        is_preview_requested, form.is_preview_requested = form.is_preview_requested, False
        with catch_errors(_LABELS | {each.name: each.label for each in fields}):
            if is_set_up_requested:
                with st.spinner("Connecting"):
                    draft, form.set_up = sources.set_up_source(service, build_draft())
                form.connected = draft.source
                st.rerun()
            if is_test_requested:
                show_test_result(service, build_draft())
            if is_preview_requested:
                draft, form.preview = build_draft(), None
                with st.spinner("Fetching"):
                    form.preview = fetch_preview(service, draft)
            if is_save_requested:
                sources.save_source(service, build_draft())
                _close_form()
                rerun_with_toast("Saved.")
    if form.preview:
        show_preview(form.preview)


def show_test_result(service: SiteService, draft: SourceDraft) -> None:
    with st.spinner("Testing"):
        files = sources.fetch_sample(service, draft, file_count=1)
    if not files:
        st.info("The server answered, and has no new file or reading.", icon=":material/info:")
    elif files[0].error:
        raise MeterwatchError(files[0].error)
    else:
        message = f"It works: received {files[0].name}, {len(files[0].content):,} bytes."
        st.success(escape_markdown(message), icon=":material/check_circle:")


def _close_form() -> None:
    session.get_site_state(_FormState).form = None


def _show_inputs(service: SiteService, form: SourceForm, fields: tuple[Field, ...]) -> Callable[[], SourceDraft]:
    """Return a function that builds the draft from the inputs, and raises if one is invalid."""
    stored, values = form.stored, dict[str, str]()
    name = st.text_input("Name", stored.name if stored else "", 80, _INPUTS.get_key("source name"))
    are_secrets_stored = bool(stored and has_secrets(service, stored))
    basic_container, advanced_container = st.container(), st.expander("More settings")
    for each in fields:
        if each.is_shown(values) and each.type != "pinned":
            with advanced_container if each.is_advanced else basic_container:
                if not each.is_secret:
                    values[each.name] = _show_field(each, stored.values if stored else {}, form.set_up)
                elif (secret := _show_secret_field(each, stored, are_secrets_stored)) is not None:
                    values[each.name] = secret
    today = date.today()
    with advanced_container, st.container(horizontal=True):
        backfill_from = st.date_input(
            _LABELS["backfill_from"],
            stored.backfill_from if stored else sources.get_default_backfill_date(today),
            date(today.year - MAX_SPAN_YEARS + 1, 1, 1),
            today - timedelta(days=1),
            _INPUTS.get_key("backfill"),
            format="YYYY-MM-DD",
        )
        stale_after_days = st.number_input(
            _LABELS["stale_after_days"],
            1,
            400,
            stored.stale_after_days if stored else service.load_config().stale_after_days,
            key=_INPUTS.get_key("stale after"),
            help="The source is reported when it has returned nothing new for this long. Raise it for monthly files.",
        )

    def build_draft() -> SourceDraft:
        previous = form.connected or stored
        if previous:  # a secret that was typed for the set-up and then cleared was never stored
            previous = replace(previous, secret_names=stored.secret_names if stored else ())
        return sources.build_draft(
            service,
            form.kind,
            name,
            values,
            previous,
            backfill_from=backfill_from,
            stale_after_days=stale_after_days,
            options=form.preview.get_options() if form.preview else None,
        )

    return build_draft


def _show_field(spec: Field, stored_values: Mapping[str, str], set_up: SetUp) -> str:
    value, key, tooltip = stored_values.get(spec.name, spec.default), _INPUTS.get_key(spec.name), spec.help or None
    label = spec.label + ", if any" * (not spec.is_required and spec.type != "choice")
    if spec.is_listed:
        labels = {each: each for each in value.splitlines()} | dict(set_up.choices.get(spec.name, {}))
        selected = st.multiselect(
            label,
            list(labels),
            value.splitlines(),
            labels.__getitem__,
            f"{key} {hash(tuple(labels.items()))}",
            tooltip,
            placeholder="Select some" if labels else "Connect to list them",
            disabled=not labels,
        )
        return "\n".join(selected)
    if spec.type == "choice":
        index = spec.choices.index(value) if value in spec.choices else None
        return st.selectbox(label, spec.choices, index, key=key, help=tooltip) or ""
    if spec.type in ("multiline", "list"):
        return st.text_area(label, value, key=key, help=tooltip, placeholder="One a line" * (spec.type == "list"))
    return st.text_input(label, value, key=key, help=tooltip)


def _show_secret_field(spec: Field, stored: Source | None, are_secrets_stored: bool) -> str | None:
    """Return the entered secret, "" to remove the stored one, or None to keep that. No stored secret is shown."""
    key, tooltip = _INPUTS.get_key(spec.name), spec.help or None
    had_secret = bool(stored and spec.name in stored.secret_names)
    placeholder = ("Stored. Leave it empty to keep it." if are_secrets_stored else "Enter it again") * had_secret
    label = spec.label + ", if any" * (not spec.is_required)
    if spec.type == "multiline":
        secret = st.text_area(label, key=key, help=tooltip, placeholder=placeholder)
    else:
        # Streamlit does not commit on blur if Tab moves the focus to the visibility toggle, so commit each change.
        secret = st.text_input(
            label, key=key, type="password", help=tooltip, placeholder=placeholder, live="0ms", on_change="ignore"
        )
    is_removed = had_secret and not spec.is_required and st.checkbox(f"Use no {spec.label.lower()}", key=f"{key} none")
    return "" if is_removed else secret or None
