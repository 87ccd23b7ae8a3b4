"""Importing from a source, by the rules of the inbox. Its cursor moves only after an import has been committed."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from ..domain.config import SiteConfig
from ..domain.meter import MeterSummary
from ..errors import MeterwatchError
from ..formatting import format_count, format_date
from ..io.files import Upload
from ..sources import limits
from ..sources.errors import convert_error
from ..sources.protocol import SourceFile
from ..sources.registry import load_connector
from ..sources.runner import stream_files
from ..sources.source import Source
from ..storage.imports import ImportRecord
from ..storage.sources import write_state
from .file_import import Inbox, import_files
from .site_service import SiteService
from .sources import SourceDraft, build_request, create_redactor, get_source, list_sources, merge_options

_REMEDY = "choose Import anyway for this source in Settings"


@dataclass(frozen=True)
class FetchResult:
    source: Source
    """With its new state."""
    records: list[ImportRecord]
    """The imports that changed something."""

    @property
    def error(self) -> str:
        return self.source.state.error

    @property
    def summary(self) -> str:
        counts: dict[str, list[tuple[int, ...]]] = {
            "Readings": [(each.added_count, each.corrected_count) for each in self.records],
            "Bills": [each.bill_counts[:2] for each in self.records if each.bill_counts],
        }
        totals = {noun: [sum(column) for column in zip(*pairs, strict=True)] for noun, pairs in counts.items()}
        parts = [f"{noun}: {each[0]:,} new, {each[1]:,} corrected." for noun, each in totals.items() if any(each)]
        return " ".join(parts) or "Nothing new."


def fetch_sources(service: SiteService, now: datetime | None = None) -> Iterator[FetchResult]:
    """Fetch each source in turn. One that is removed in the meantime is passed over."""
    service.require_writable()
    for source_id in [source.id for source in list_sources(service)]:
        yield from (fetch_source(service, each, now) for each in list_sources(service) if each.id == source_id)


def fetch_source(
    service: SiteService, source: Source, now: datetime | None = None, *, force: bool = False
) -> FetchResult:
    """Import what is new, and store the outcome. A failure is returned, not raised.

    `force` accepts readings that would be held back, because they look misdated or contradict the stored ones.
    """
    fetch = _Fetch(service, get_source(service, source.id), now or datetime.now(UTC), force)
    try:
        fetch.import_all_files()
        error = fetch.describe_refusals() or fetch.describe_staleness()
    except Exception as cause:  # the run is unattended, so even a bug must not block the other sources
        error = str(convert_error(cause))
    fetch.write_outcome(error)
    return FetchResult(fetch.source, fetch.records)


@dataclass
class _Fetch:
    service: SiteService
    source: Source
    now: datetime
    force: bool
    records: list[ImportRecord] = field(default_factory=list)
    refusals: list[tuple[SourceFile, MeterwatchError]] = field(default_factory=list)

    def import_all_files(self) -> None:
        request, started_at = build_request(self.service, SourceDraft(self.source)), datetime.now(UTC)
        with closing(stream_files(load_connector(self.source.kind), request, limits.DEADLINE_SECONDS)) as files:
            for file in files:
                self._import_file(file)
        if self.records:  # a later file can settle an earlier one's unit or date order
            refusals, self.refusals = self.refusals, []
            for file, _ in refusals:
                self._import_file(file)
        if not self.refusals:
            self._write_state(complete_until=started_at)

    def describe_refusals(self) -> str:
        if not self.refusals:
            return ""
        (file, error), other_count = self.refusals[0], len(self.refusals) - 1
        message = str(error) if file.name in str(error) else f"{file.name}: {error}"
        return message + f" {format_count(other_count, 'more file')} could not be imported." * bool(other_count)

    def describe_staleness(self) -> str:
        if (last := self.source.state.last_new_data_at) is None:
            return f"It has returned no readings from {format_date(self.source.backfill_from)} on; check its settings."
        last_day, today = (each.astimezone(ZoneInfo(self.service.timezone)).date() for each in (last, self.now))
        if (today - last_day).days < self.source.stale_after_days:
            return ""
        return f"It has returned nothing new since {format_date(last_day)}; check the system that supplies it."

    def write_outcome(self, error: str) -> None:
        state = self.source.state
        self._write_state(
            error=error,
            last_success_at=state.last_success_at if error else self.now,
            last_failure_at=self.now if error else state.last_failure_at,
            failing_since=(state.failing_since or self.now) if error else None,
            refused_keys=tuple(file.key for file, _ in self.refusals if file.key),
            has_held_back_readings=any(cause.parameter == "force" for _, cause in self.refusals),
        )

    def _import_file(self, file: SourceFile) -> None:
        state = self.source.state
        errors = [MeterwatchError(file.error)] if file.error else []
        meter_names, last_new_data_at = set(state.meter_names), state.last_new_data_at

        def collect_meter_names(config: SiteConfig, meters: dict[str, MeterSummary]) -> SiteConfig:
            meter_names.update(meters)
            return config

        if file.content and not errors:
            inbox = Inbox(f"{self.source.id}/{file.name}", errors.append, remedy=_REMEDY)
            uploads, options = [Upload(file.name, file.content)], merge_options(self.source, file)
            try:
                record = import_files(
                    self.service, uploads, options, force=self.force, inbox=inbox, configure=collect_meter_names
                )
            except MeterwatchError as error:
                errors.append(error)
            else:
                self.records += [record] if record.id else []
                last_new_data_at = self.now if record.id else last_new_data_at or self.now
        if errors:  # a reader's message may quote a response, which may repeat a token
            message = create_redactor(self.service, SourceDraft(self.source))(errors[0])
            self.refusals.append((file, MeterwatchError(message, errors[0].parameter)))
        self._write_state(
            "" if errors else file.key,
            meter_names=tuple(sorted(meter_names)),
            last_new_data_at=last_new_data_at,
            complete_until=state.complete_until if self.refusals else file.complete_until or state.complete_until,
        )

    def _write_state(self, imported_key: str = "", /, **changes: Any) -> None:
        self.source = replace(self.source, state=replace(self.source.state, **changes))
        with self.service.begin_write() as transaction:
            write_state(transaction, self.source, [imported_key])
