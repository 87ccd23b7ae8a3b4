"""Adding, editing, trying and removing a site's sources. `source_fetching.py` imports from them."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date

from ..errors import MeterwatchError, require, require_choice
from ..io.limits import MAX_SPAN_YEARS
from ..io.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from ..sources import limits
from ..sources.errors import redact_secrets
from ..sources.field_values import normalize_value, require_values, select_destination
from ..sources.protocol import Request, SetUp, SourceFile
from ..sources.registry import load_connector
from ..sources.runner import run_set_up, stream_files
from ..sources.source import Source, SourceState
from ..storage import sources as stored_sources
from ..storage.meters import read_meter_summaries
from .site_service import SiteService
from .source_secrets import has_secrets, resolve_secrets, write_secrets

SAMPLE_FILE_COUNT = 3


@dataclass(frozen=True)
class SourceDraft:
    """A source that may not be saved yet."""

    source: Source
    entered_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


def get_default_backfill_date(today: date) -> date:
    """Return the start of the last two whole calendar years, which the annual report compares."""
    return date(today.year - 2, 1, 1)


def list_sources(service: SiteService) -> list[Source]:
    """Return none to a viewer, or to a user who is limited to their buildings."""
    with service.begin_read() as transaction:
        return [] if service.database.read_only else stored_sources.read_sources(transaction)


def get_source(service: SiteService, source_id: str) -> Source:
    service.require_writable()
    for source in list_sources(service):
        if source.id == source_id:
            return source
    raise MeterwatchError("The source has been removed.")


def build_draft(
    service: SiteService,
    kind: str,
    name: str,
    values: Mapping[str, str],
    previous: Source | None = None,
    *,
    backfill_from: date | None = None,
    stale_after_days: int | None = None,
    options: ReadOptions | None = None,
) -> SourceDraft:
    """Return a new source, or an edit of `previous`. What is omitted is kept, and an empty secret is removed."""
    service.require_writable()
    fields, name, today = load_connector(kind).FIELDS, name.strip(), date.today()
    for key in values:
        require_choice("values key", key, [each.name for each in fields])
    if previous is None:
        stale_days = service.load_config().stale_after_days
        previous = Source(uuid.uuid4().hex, kind, name, name, {}, (), get_default_backfill_date(today), stale_days)
    require(kind == previous.kind, "kind", f"{previous.kind}, as before", kind)
    given = {each.name: normalize_value(each, str(values[each.name])) for each in fields if each.name in values}
    secrets = {each.name: given.pop(each.name) for each in fields if each.is_secret and each.name in given}
    merged = {each.name: previous.values.get(each.name, each.default) for each in fields if not each.is_secret} | given
    for each in fields:
        if not each.is_shown(merged):
            (secrets if each.is_secret else merged)[each.name] = each.default
    if select_destination(fields, merged) != select_destination(fields, previous.values):
        merged |= {each.name: given.get(each.name, "") for each in fields if each.type == "pinned"}
    has_value = dict.fromkeys(previous.secret_names, True) | {key: bool(secret) for key, secret in secrets.items()}
    source = replace(
        previous,
        name=name,
        values=merged,
        secret_names=tuple(sorted(key for key in has_value if has_value[key])),
        backfill_from=backfill_from or previous.backfill_from,
        stale_after_days=previous.stale_after_days if stale_after_days is None else stale_after_days,
        options=options or previous.options,
    )
    is_in_range = today.year - MAX_SPAN_YEARS < source.backfill_from.year and source.backfill_from < today
    require(is_in_range, "backfill_from", f"a past date within {MAX_SPAN_YEARS} years", source.backfill_from)
    return SourceDraft(source, secrets)


def set_up_source(service: SiteService, draft: SourceDraft) -> tuple[SourceDraft, SetUp]:
    """Contact the server. Return `draft` with the values that the connector pins, and what else it learned."""
    request = build_request(service, draft, is_set_up=True)
    set_up = run_set_up(load_connector(draft.source.kind), request)
    return replace(draft, source=replace(draft.source, values={**draft.source.values, **set_up.pinned})), set_up


def fetch_sample(service: SiteService, draft: SourceDraft, file_count: int = SAMPLE_FILE_COUNT) -> list[SourceFile]:
    """Return the first `file_count` files that the next fetch would import. Nothing is stored."""
    connector, request, sample = load_connector(draft.source.kind), build_request(service, draft), []
    redact_message = create_redactor(service, draft)
    with closing(stream_files(connector, request, limits.INTERACTIVE_DEADLINE_SECONDS)) as files:
        for file in files:
            if file.content or file.error:
                sample.append(replace(file, error=redact_message(file.error)))
            if len(sample) == file_count:
                break
    return sample


def save_source(service: SiteService, draft: SourceDraft) -> Source:
    """Store `draft`. If it changes what is fetched, the next fetch starts again from `backfill_from`."""
    secrets = _resolve_values(service, draft, is_set_up=False)[1]
    with service.begin_write() as transaction:
        others = {each.id: each for each in stored_sources.read_sources(transaction)}
        source, stored = draft.source, others.pop(draft.source.id, None)
        if any(each.name.casefold() == source.name.casefold() for each in others.values()):
            raise MeterwatchError(f"There is already a source named {source.name}; choose another name.", "name")
        state = replace(stored.state, error="") if stored else SourceState()  # the edit may have resolved it
        if not _has_same_content(service, draft, stored):
            state = replace(state, complete_until=None, refused_keys=())
            stored_sources.delete_imported_keys(transaction, source.id)
        source = replace(source, file_stem=stored.file_stem if stored else source.name, state=state)
        stored_sources.write_source(transaction, source)
        write_secrets(service, source, secrets)
    return source


def remove_source(service: SiteService, source: Source) -> None:
    """Remove `source` and its secrets. Its readings stay."""
    with service.begin_write() as transaction:
        stored_sources.delete_source(transaction, source.id)
    service.database.secrets.delete_secret(source.id)


def reset_cursor(service: SiteService, source: Source) -> None:
    """Make the next fetch start again from `backfill_from`."""
    source = get_source(service, source.id)
    with service.begin_write() as transaction:
        stored_sources.write_state(transaction, replace(source, state=replace(source.state, complete_until=None)))
        stored_sources.delete_imported_keys(transaction, source.id)


def skip_refused_files(service: SiteService, source: Source) -> None:
    """Never again try the files that the last fetch could not import, unless they change."""
    source = get_source(service, source.id)
    with service.begin_write() as transaction:
        updated = replace(source, state=replace(source.state, refused_keys=()))
        stored_sources.write_state(transaction, updated, source.state.refused_keys)


def list_missing_source_secrets(service: SiteService) -> list[str]:
    """Return a message for each source whose secrets are not available, as after a restore on another machine."""
    missing = (source for source in list_sources(service) if not has_secrets(service, source))
    return [f"Source {source.name}: {format_missing_secret(source)}" for source in missing]


def format_missing_secret(source: Source) -> str:
    labels = (each.label for each in load_connector(source.kind).FIELDS if each.name in source.secret_names)
    return f"It fetches nothing until you enter its secret again in Settings, Sources: {'; '.join(labels)}."


def create_redactor(service: SiteService, draft: SourceDraft) -> Callable[[object], str]:
    """Return a function that removes the secrets of `draft` from a message."""
    secrets = resolve_secrets(service, draft.source, draft.entered_secrets).values()
    return lambda message: redact_secrets(str(message), secrets)


def build_request(service: SiteService, draft: SourceDraft, *, is_set_up: bool = False) -> Request:
    """Return the request of the next fetch, were `draft` saved."""
    source, values = draft.source, _resolve_values(service, draft, is_set_up)[0]
    stored = next((each for each in list_sources(service) if each.id == source.id), None)
    start = source.get_start(service.timezone)
    request = Request(values, service.timezone, start, start, name=stored.file_stem if stored else source.name)
    if not (stored and _has_same_content(service, draft, stored)):
        return request
    with service.begin_read() as transaction:
        meters, keys = read_meter_summaries(transaction), stored_sources.read_imported_keys(transaction, source.id)
    ends = (meters[name].read_until for name in stored.state.meter_names if name in meters)
    return replace(request, since=stored.compute_since(service.timezone, ends), imported_keys=keys)


def merge_options(source: Source, file: SourceFile) -> ReadOptions:
    """Return the options of `source`, overridden by those that the connector set for `file`."""
    defaults = vars(DEFAULT_READ_OPTIONS)
    known = {name: value for name, value in vars(file.options).items() if value != defaults[name]}
    names = {*file.options.corrections, *source.options.corrections}
    corrections = {
        each: file.options.corrections.get(each, {}) | source.options.corrections.get(each, {}) for each in names
    }
    return replace(replace(source.options, **known), corrections=corrections)


def _resolve_values(service: SiteService, draft: SourceDraft, is_set_up: bool) -> tuple[dict[str, str], dict[str, str]]:
    """Return the values of all fields, and the secrets among them. Raise if one is missing."""
    service.require_writable()
    source, fields = draft.source, load_connector(draft.source.kind).FIELDS
    secrets = resolve_secrets(service, source, draft.entered_secrets)
    for each in fields:
        if each.name in source.secret_names and each.name not in secrets:
            reason = "a secret is in no backup, and is sent only to the server for which it was entered"
            raise MeterwatchError(f"{each.label} must be entered again: {reason}.", each.name)
    values = {each.name: each.default for each in fields} | dict(source.values) | secrets
    require_values((each for each in fields if not (is_set_up and (each.is_listed or each.type == "pinned"))), values)
    return values, secrets


def _has_same_content(service: SiteService, draft: SourceDraft, stored: Source | None) -> bool:
    """Return whether `draft` fetches and imports the same as `stored`, so that its cursor still applies."""
    if stored is None:
        return False
    fields, source = load_connector(stored.kind).FIELDS, draft.source
    stored_url = select_destination(fields, resolve_secrets(service, stored, {}))
    is_same_url = select_destination(fields, draft.entered_secrets).items() <= stored_url.items()
    return is_same_url and (source.values, source.backfill_from) == (stored.values, stored.backfill_from)
