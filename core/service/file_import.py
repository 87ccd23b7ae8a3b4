"""Importing meter files. The command, the inbox and the Data page all call `import_files`."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..domain.bill import BilledMeter
from ..domain.config import SiteConfig
from ..domain.meter import Meter, MeterSummary
from ..domain.time import require_timezone
from ..errors import MeterwatchError
from ..formatting import format_count
from ..io.bills.collector import BillCollector
from ..io.bills.merge import count_bill_changes, require_same_unit
from ..io.channel import DAY_S
from ..io.feed.pieces import Piece, compute_digest, release_parsed_files
from ..io.feed.update import MeterUpdate
from ..io.files import Upload, load_file
from ..io.read_options import DEFAULT_READ_OPTIONS, NoMetersError, ReadOptions
from ..io.read_result import Finding, ReadResult
from ..io.readings.clock import format_local_time
from ..storage import imports, sites
from ..storage.bills import read_billed_meter_summaries
from ..storage.database import SiteTransaction
from ..storage.imports import ImportRecord, ImportWriter
from ..storage.meters import read_meter_summaries
from .file_reading import FileReader
from .site_service import SiteService
from .workspace import Workspace

_MIN_JUMP_S, _MAX_JUMP_SPAN_S = 330 * DAY_S, 35 * DAY_S
"""Up to a month of readings that begin about a year or more after the site's last are taken for a mistyped year."""
_MAX_REBILL_COUNT = 3


@dataclass(frozen=True)
class NewSite:
    """A site that is created in the transaction of its first import, so that a failure leaves none."""

    workspace: Workspace
    name: str
    timezone: str


@dataclass(frozen=True)
class Inbox:
    """The rules for a file that nobody is watching: copies are skipped, and a doubtful meter is held back."""

    file_name: str
    on_refusal: Callable[[MeterwatchError], None]
    format_1_hashes: Collection[str] = ()
    """Of the earlier files that this one must not repeat, as format 1 recorded them."""
    remedy: str = "import the file yourself"
    """How to accept a meter that is held back."""


@dataclass(frozen=True, eq=False)
class ImportPreview:
    result: ReadResult
    """The files' own readings, under the names that they would be stored as, with the skipped meters."""
    counts: dict[str, tuple[int, int, int]]
    """The new, changed and unchanged readings of each meter that is not skipped."""
    warnings: list[str]
    """What the import would do only with `force`, or that the inbox would hold back."""
    errors: list[MeterwatchError]
    bill_counts: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    """As `counts`, for bills."""

    @property
    def kept_bills(self) -> dict[str, BilledMeter]:
        return {name: meter for name, meter in self.result.bills.items() if name in self.bill_counts}

    @property
    def kept_meters(self) -> dict[str, Meter]:
        return {name: meter for name, meter in self.result.meters.items() if name in self.counts}


def resolve_target(workspace: Workspace, site_name: str, timezone: str | None) -> SiteService | NewSite:
    if service := workspace.find_site(site_name):
        if timezone not in (None, service.timezone):
            message = f"The timezone of {service.name} is {service.timezone}, not {timezone}; omit it."
            raise MeterwatchError(message, "timezone")
        return service
    if timezone is None:
        existing = f" The existing sites are {', '.join(names)}." if (names := workspace.list_site_names()) else ""
        raise MeterwatchError(f"{site_name} is a new site, so it needs a timezone.{existing}", "timezone")
    require_timezone(timezone)
    return NewSite(workspace, site_name.strip(), timezone)


@release_parsed_files()
def import_files(
    target: SiteService | NewSite,
    sources: Sequence[Path | Upload],
    options: ReadOptions = DEFAULT_READ_OPTIONS,
    *,
    force: bool = False,
    inbox: Inbox | None = None,
    configure: Callable[[SiteConfig, dict[str, MeterSummary]], SiteConfig] | None = None,
) -> ImportRecord:
    """Store `sources` as one import, or nothing. `force` accepts readings that look misdated.

    `configure` edits the site's config in the same transaction, given the meters of the files.
    """
    reader = _read_files(target.timezone, sources, options, None if isinstance(target, NewSite) else target)
    pieces = {name: each for name, each in reader.pieces.items() if name not in reader.skipped}
    if not (pieces or reader.bills.meters or (inbox and reader.skipped)):
        message = "There is no meter to read; give a file of readings, and do not skip every meter."
        raise reader.bill_errors[0] if reader.bill_errors else MeterwatchError(message)
    if inbox and inbox.format_1_hashes:
        content = load_file(sources[0]).content + ascii(list(pieces)).encode()
        pieces = {} if hashlib.sha256(content).hexdigest() in inbox.format_1_hashes else pieces
    with _begin_write(target) as transaction:
        writer, findings, left_out = ImportWriter(transaction), list(reader.findings), []
        for name, meter_pieces in pieces.items():
            digest = compute_digest(name, meter_pieces)
            try:
                if not (inbox and imports.is_copy(transaction, digest, name, inbox.file_name)):
                    update = writer.add_pieces(name, meter_pieces, int(time.time()))
                    if not force and (warning := _find_jump(update, reader) or (inbox and _find_replacement(update))):
                        remedy = inbox.remedy if inbox else "force the import"
                        raise MeterwatchError(f"{warning} If the file is right, {remedy}.", "force")
                    writer.write_update(update)
                    findings += update.findings
            except NoMetersError as error:
                left_out.append(error)
                continue
            except MeterwatchError as error:
                if not inbox:
                    raise
                inbox.on_refusal(error)
                continue
            for each in {digest, *(compute_digest(name, [piece]) for piece in meter_pieces)}:
                imports.insert_digest(transaction, each, name, inbox.file_name if inbox else "")
        if 0 < len(left_out) == len(pieces) and not reader.bills.meters:
            raise left_out[0]
        _write_bills(writer, reader.bills, inbox)
        _save_read_options(transaction, reader, keep_corrections=inbox is not None)
        config = stored_config = sites.read_config(transaction)
        config = reader.bills.assign_buildings(config) if reader.bills.buildings else config
        if configure:
            stored = read_billed_meter_summaries(transaction) | read_meter_summaries(transaction)
            summaries = {name: each for name, each in stored.items() if name in pieces or name in reader.bills.meters}
            config = configure(config, summaries)
        if config is not stored_config:
            sites.write_config(transaction, config)
        source = ", ".join(source.name for source in sources)
        return writer.write_record(source, [*findings, *(f"Left out: {error}" for error in left_out)])


@release_parsed_files()
def preview_import(
    service: SiteService | None, timezone: str, sources: Sequence[Path | Upload], options: ReadOptions
) -> ImportPreview:
    """Return what `import_files` would do to the site of `service`, or to a new one, without writing."""
    reader = _read_files(timezone, sources, options, service)
    preview = ImportPreview(ReadResult({}, (), "", {}, options), {}, [], [])
    findings, left_out = list(reader.findings), []
    with service.begin_read() if service else nullcontext() as transaction:
        for name, pieces in reader.pieces.items():
            try:
                update = _preview_pieces(transaction, name, timezone, pieces)
            except NoMetersError as error:
                left_out.append(error)
                continue
            except MeterwatchError as error:
                # The meter is still listed, so that it can be renamed, skipped or given another unit.
                update = _preview_pieces(None, name, timezone, pieces)
                preview.errors.extend([error] * (name not in reader.skipped))
            if update.file_meter and update.origin:
                preview.result.meters[name], preview.result.origins[name] = update.file_meter, update.origin
            findings += update.findings
            if name not in reader.skipped:
                preview.counts[name] = update.added_count, update.corrected_count, update.unchanged_count
                preview.warnings.extend(filter(None, [_find_jump(update, reader), _find_replacement(update)]))
                findings += [
                    Finding("on import", note.removeprefix(f"{name}: "), meter_name=name) for note in update.notes
                ]
    _preview_bills(preview, reader)
    if len(left_out) == len(reader.pieces) and not preview.result.bills:
        raise [*left_out, *reader.bill_errors][0]
    findings += [Finding("left out", f"Left out: {error}") for error in left_out]
    meter_configs = reader.bills.assign_buildings(SiteConfig()).meter_configs
    result = replace(preview.result, findings=tuple(dict.fromkeys(findings)), meter_configs=meter_configs)
    return replace(preview, result=result)


def _save_read_options(transaction: SiteTransaction, reader: FileReader, *, keep_corrections: bool) -> None:
    """Unattended imports keep the stored corrections: one source's must not apply to another with the same layout."""
    stored = imports.read_saved_options(transaction)
    for layout_hash in reader.layout_hashes:
        options = reader.saved_options[layout_hash]
        if keep_corrections:
            options = replace(options, corrections=stored.get(layout_hash, DEFAULT_READ_OPTIONS).corrections)
        imports.write_saved_options(transaction, layout_hash, options)


def _preview_pieces(transaction: SiteTransaction | None, name: str, timezone: str, pieces: list[Piece]) -> MeterUpdate:
    """Without `transaction`, the meter is new."""
    if transaction:
        return ImportWriter(transaction).add_pieces(name, pieces, int(time.time()))
    update = MeterUpdate(name, timezone)
    update.add_pieces(pieces, int(time.time()))
    return update


def _write_bills(writer: ImportWriter, bills: BillCollector, inbox: Inbox | None) -> None:
    transaction, inbox_file = writer.transaction, inbox.file_name if inbox else ""
    for name, meter in bills.meters.items():
        digest, key = hashlib.sha256(repr(meter).encode()).hexdigest(), f"{name}\nbills"
        if inbox and imports.is_copy(transaction, digest, key, inbox_file):
            continue
        try:
            if inbox and (warning := _find_bill_replacement(bills.stored.get(name), meter)):
                raise MeterwatchError(f"{warning} If the file is right, {inbox.remedy}.", "force")
            writer.write_bills(meter)
        except MeterwatchError as error:
            if not inbox:
                raise
            inbox.on_refusal(error)
            continue
        imports.insert_digest(transaction, digest, key, inbox_file)


def _preview_bills(preview: ImportPreview, reader: FileReader) -> None:
    for collector in (reader.skipped_bills, reader.bills):
        preview.result.bills.update(collector.meters)
        preview.result.bill_origins.update(collector.origins)
    for name, meter in reader.bills.meters.items():
        stored = reader.bills.stored.get(name)
        preview.bill_counts[name] = count_bill_changes(stored, meter)
        preview.warnings.extend(filter(None, [_find_bill_replacement(stored, meter)]))
        try:
            require_same_unit(stored or meter, meter)
        except MeterwatchError as error:
            preview.errors.append(error)


def _find_bill_replacement(stored: BilledMeter | None, meter: BilledMeter) -> str | None:
    """Return a warning if most of the stored bills that `meter` repeats would change. A rebill changes only a few."""
    _, corrected_count, unchanged_count = count_bill_changes(stored, meter)
    if corrected_count <= max(unchanged_count, _MAX_REBILL_COUNT):
        return None
    count = format_count(corrected_count, "stored bill")
    return f"{meter.name}: the file would replace {count} with other values; check that it is this meter's."


def _read_files(
    timezone: str, sources: Sequence[Path | Upload], options: ReadOptions, service: SiteService | None
) -> FileReader:
    """Parse in a snapshot, so that a large file does not block writers."""
    with service.begin_read() if service else nullcontext() as transaction:
        reader = FileReader(transaction, timezone, options)
        reader.add_files(sources)
    return reader


@contextmanager
def _begin_write(target: SiteService | NewSite) -> Iterator[SiteTransaction]:
    if isinstance(target, SiteService):
        with target.begin_write() as transaction:
            yield transaction
        return
    with target.workspace.database.begin_write() as connection:
        sites.insert_site(connection, target.name, target.timezone, SiteConfig())
        row = sites.find_site_row(connection, target.name)
        assert row is not None
        yield SiteTransaction(connection, row)
    target.workspace.get_site(target.name).inbox_directory.mkdir(parents=True, exist_ok=True)


def _find_jump(update: MeterUpdate, reader: FileReader) -> str | None:
    """Return a warning if the new rows look misdated. They would give every other meter a long gap."""
    if not (last := reader.read_until) or not update.source:
        return None
    rows = update.source.rows
    times_s = rows["time_s"][(rows["import_id"] == update.import_id) & ~np.isnan(rows["value"])]
    late_s = times_s[times_s > last.timestamp()]
    if not len(late_s) or late_s.min() - last.timestamp() < _MIN_JUMP_S or np.ptp(late_s) > _MAX_JUMP_SPAN_S:
        return None
    first = format_local_time(late_s.min(), update.timezone)[:10]
    return f"{update.name}: the readings begin on {first}, but the site's end on {last:%Y-%m-%d}; check the year."


def _find_replacement(update: MeterUpdate) -> str | None:
    if not update.is_replacement:
        return None
    count = format_count(update.corrected_count, "stored reading")
    return f"{update.name}: the file would replace {count} with other values; check that it is this meter's."
