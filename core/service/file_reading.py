"""Reading files for a site: with the options saved for their layout, and as pieces of the meters that it has."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..domain.config import SiteConfig
from ..errors import MeterwatchError
from ..io.bills.collector import BillCollector
from ..io.channel import NamedChannel
from ..io.feed.names import fold_name, list_series_members, strip_date
from ..io.feed.pieces import Piece, has_conflicts
from ..io.feed.source import Convention
from ..io.files import Upload
from ..io.meter_files import FileChannels, read_channels
from ..io.read_options import DEFAULT_READ_OPTIONS, AmbiguousInputError, MeterOverride, NoMetersError, ReadOptions
from ..io.read_result import Finding
from ..storage.bills import read_bill_aliases, read_billed_meters
from ..storage.database import SiteTransaction
from ..storage.imports import begin_update, read_saved_options
from ..storage.meter_sources import read_conventions
from ..storage.meters import read_meter_summaries
from ..storage.sites import read_config

_PARSING_OPTIONS = ("date_order", "decimal")


@dataclass
class FileReader:
    """Collects the pieces of each meter from the files of one import. `transaction` is None for a new site."""

    transaction: SiteTransaction | None
    timezone: str
    options: ReadOptions
    pieces: dict[str, list[Piece]] = field(default_factory=lambda: defaultdict(list))
    findings: list[Finding] = field(default_factory=list)
    skipped: set[str] = field(default_factory=set)
    """The keys of `pieces` that are not to be stored."""

    def __post_init__(self) -> None:
        transaction = self.transaction
        self.saved_options = read_saved_options(transaction) if transaction else {}
        self.summaries = read_meter_summaries(transaction) if transaction else {}
        self.conventions = (
            {name: each[0] for name, each in read_conventions(transaction).items()} if transaction else {}
        )
        self.config = read_config(transaction) if transaction else SiteConfig()
        self.names = {fold_name(name): name for name in (*self.summaries, *self.conventions)}
        self.read_until = max((each.read_until for each in self.summaries.values()), default=None)
        self.layout_hashes: set[str] = set()
        self.unnamed: set[str] = set()
        self.bills = BillCollector(self.timezone, self.findings)
        self.skipped_bills = BillCollector(self.timezone, [])
        self.bill_errors: list[NoMetersError] = []

    def add_files(self, sources: Sequence[Path | Upload]) -> None:
        """Add `sources` in order. One with ambiguous dates or numbers is parsed last, as another may settle them."""
        files: dict[int, tuple[FileChannels, ReadOptions]] = {}
        for is_last_attempt in (False, True):
            for index, source in enumerate(sources):
                try:
                    files[index] = files.get(index) or self._read_file(source)
                except AmbiguousInputError:
                    if is_last_attempt or len(sources) == 1:
                        raise
        billed = [(file.bills, file.layout_hash, options) for _, (file, options) in sorted(files.items()) if file.bills]
        for index in range(len(sources)):
            self._add_channels(*files.pop(index))
        if billed and self.transaction:
            metered = {name: self.config.apply_meter_type(each) for name, each in self.summaries.items()}
            stored, aliases = read_billed_meters(self.transaction), read_bill_aliases(self.transaction)
            self.bills = BillCollector(self.timezone, self.findings, metered, stored, aliases)
        for arguments in billed:
            self._add_bills(*arguments)
        self.findings += self.bills.check_continuity()

    def _add_bills(self, bills: list[NamedChannel], layout_hash: str, parsed_with: ReadOptions) -> None:
        """Bills have no stored convention, so their layout keeps the options that say what its dates and values are."""
        key = f"bills {layout_hash}"
        saved = self.saved_options.get(key, DEFAULT_READ_OPTIONS)
        options = _fill_unset(parsed_with, vars(saved), "stamps", "values")
        self.saved_options[key] = ReadOptions(stamps=options.stamps, values=options.values)
        self.layout_hashes.add(key)
        for named in bills:
            override = _find_override(named, self.saved_options[layout_hash])
            collector = self.skipped_bills if override.get("skip") else self.bills
            if error := collector.try_add_channel(named, replace(options, corrections={named.channel.name: override})):
                self.bill_errors.append(error)

    def _read_file(self, source: Path | Upload) -> tuple[FileChannels, ReadOptions]:
        """Return the channels of `source`, and the options that parsed it, which are saved for its layout.

        The layout is known only after a successful read, which may itself need options, so each saved set is tried.
        """
        errors = []
        for options in dict.fromkeys(map(self._fill_options, [DEFAULT_READ_OPTIONS, *self.saved_options.values()])):
            try:
                file = read_channels(source, self.timezone, options)
                break
            except MeterwatchError as error:
                errors.append(error)
        else:
            # An ambiguity that a saved option resolves is not the cause of the failure.
            raise next((error for error in errors if not isinstance(error, AmbiguousInputError)), errors[0])
        saved = self.saved_options.get(file.layout_hash, DEFAULT_READ_OPTIONS)
        conventions = (self.conventions.get(self._find_name(each, saved)) for each in file.channels)
        own = next((each for each in conventions if each and each.layout_hash == file.layout_hash), saved)
        preferred = self._fill_options(
            _fill_unset(
                ReadOptions(saved.unit, date_order=own.date_order, decimal=own.decimal), vars(saved), *_PARSING_OPTIONS
            )
        )
        if preferred != options:
            try:
                file, options = read_channels(source, self.timezone, preferred), preferred
            except MeterwatchError:
                if errors:  # otherwise the file is unambiguous, and from another source with the same headers
                    raise
        inferred: dict[str, Any] = {}
        for channel in (*file.channels, *file.bills):
            inferred |= channel.channel.inferred_options
        options = _fill_unset(options, inferred, *_PARSING_OPTIONS)
        self._save_layout(file.layout_hash, options)
        return file, options

    def _fill_options(self, saved: ReadOptions) -> ReadOptions:
        """Return the given options, with those of `saved` that decide how a table is parsed."""
        return _fill_unset(self.options, vars(saved), "unit", *_PARSING_OPTIONS)

    def _save_layout(self, layout_hash: str, options: ReadOptions) -> None:
        """The saved `unit`, `stamps` and `values` are never replaced: meters stored by format 1 depend on them."""
        saved = self.saved_options.get(layout_hash, DEFAULT_READ_OPTIONS)
        changes = {name: getattr(options, name) for name in _PARSING_OPTIONS}
        corrections = saved.corrections | {
            name: saved.corrections.get(name, {}) | override for name, override in self.options.corrections.items()
        }
        self.saved_options[layout_hash] = replace(
            saved, unit=saved.unit or options.unit, corrections=corrections, **changes
        )
        self.layout_hashes.add(layout_hash)

    def _add_channels(self, file: FileChannels, parsed_with: ReadOptions) -> None:
        self.findings += file.findings
        saved = self.saved_options[file.layout_hash]
        own_names = {each.channel.name for each in file.channels}
        names = [self._find_name(each, saved) for each in file.channels]
        # Two columns of one file whose names differ only in case are two meters.
        names = [
            each.channel.name if name in own_names and not _find_override(each, saved).get("name") else name
            for each, name in zip(file.channels, names, strict=True)
        ]
        peers = [self.conventions[name] for name in names if name in self.conventions]
        for named, name in zip(file.channels, names, strict=True):
            piece = Piece(named.channel, named.file_name, file.layout_hash, self.timezone, parsed_with)
            if named.is_unnamed and name == named.channel.name and fold_name(name) not in self.names:
                name = self._find_series(piece) or name
            override = _find_override(named, saved)
            self.pieces[name].append(self._apply_defaults(piece, name, override, peers))
            self.names.setdefault(fold_name(name), name)
            if override.get("skip"):
                self.skipped.add(name)
            if named.is_unnamed:
                self.unnamed.add(name)

    def _find_name(self, named: NamedChannel, saved: ReadOptions) -> str:
        """Return the known meter that `named` continues, or else its own name."""
        name = _find_override(named, saved).get("name") or named.channel.name
        if name in self.summaries or name in self.conventions:
            return name
        if fold_name(name) in self.names or not named.is_unnamed:
            return self.names.get(fold_name(name), name)
        return next((each for each in self.names.values() if strip_date(each) == strip_date(name)), name)

    def _find_series(self, piece: Piece) -> str | None:
        """Return the only meter that an unnamed `piece` can continue: by its layout, and as no reading conflicts."""
        stored = [name for name, each in self.conventions.items() if each.layout_hash == piece.layout_hash]
        earlier = [name for name in self.unnamed if self.pieces[name][0].layout_hash == piece.layout_hash]
        names = {*list_series_members(piece.channel.name, stored), *earlier}
        kind = piece.channel.is_export, piece.channel.unit
        names -= {
            name
            for name in earlier
            if (self.pieces[name][0].channel.is_export, self.pieces[name][0].channel.unit) != kind
        }
        if len(names) != 1:
            return None
        name = names.pop()
        source = begin_update(self.transaction, name, 0).source if self.transaction else None
        if has_conflicts(piece, source, self.pieces.get(name, [])):
            return None
        text = f'It names no meter and carries on from "{name}", so the two were joined.'
        self.findings.append(Finding("joined", text, piece.file_name))
        return name

    def _apply_defaults(self, piece: Piece, name: str, override: MeterOverride, peers: Iterable[Convention]) -> Piece:
        """Return `piece` with the options of the meter `name`. A new meter takes those that the file's others share."""
        given, saved = self.options, self.saved_options[piece.layout_hash]
        correction = given.corrections.get(piece.channel.name, {})
        convention, format_1_stamps = self.conventions.get(name), None
        defaults: Mapping[str, Any] = {}
        if convention and convention.unit:
            defaults = {"unit": convention.unit, "clock": convention.clock}
        elif name in self.summaries:
            defaults = {"unit": saved.unit, "clock": saved.clock, "values": override.get("values") or saved.values}
            format_1_stamps = saved.stamps
        elif earlier := self.pieces.get(name):
            defaults = {"unit": earlier[0].unit.name}
        else:
            choices = {key: {getattr(each, key) for each in peers} for key in ("unit", "clock", "stamps", "values")}
            defaults = {key: values.pop() for key, values in choices.items() if len(values) == 1}
        own: Any = {key: value for key, value in override.items() if key in ("unit", "commodity", "role")}
        if commodity := self.config.get_meter_config(name).commodity:
            own.setdefault("commodity", commodity)
        if not given.unit and defaults.get("unit") and convention:
            piece = replace(piece, channel=replace(piece.channel, has_mixed_peers=False))  # the unit is its own
        options = replace(
            _fill_unset(piece.options, defaults, "clock", "stamps"),
            unit=given.unit or (None if piece.channel.unit else defaults.get("unit")),
            values=correction.get("values") or given.values or defaults.get("values"),
            corrections={piece.channel.name: own},
        )
        is_layout_unit = name in self.summaries and not (convention and convention.unit) and not given.unit
        return replace(piece, options=options, format_1_stamps=format_1_stamps, is_layout_unit=is_layout_unit)


def _fill_unset(options: ReadOptions, defaults: Mapping[str, Any], *names: str) -> ReadOptions:
    changes: dict[str, Any] = {name: getattr(options, name) or defaults.get(name) for name in names}
    return replace(options, **changes)


def _find_override(named: NamedChannel, saved: ReadOptions) -> MeterOverride:
    """Return the correction saved for `named`, under its name in any case or, if that is its file's, with any date."""
    name, normalize = named.channel.name, strip_date if named.is_unnamed else fold_name
    if name in saved.corrections:
        return saved.corrections[name]
    return next((each for key, each in saved.corrections.items() if normalize(key) == normalize(name)), MeterOverride())
