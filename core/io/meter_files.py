"""The entry point for meter files: extract archives, read channels, convert them to meters, and merge those."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ..domain.config import SiteConfig
from ..domain.meter import Meter
from ..domain.time import require_timezone
from ..errors import MeterwatchError
from . import keywords
from .archives import extract_files
from .bills.collector import BillCollector
from .channel import Channel, ChannelGroup, NamedChannel
from .files import Upload, load_file
from .limits import MAX_MISSING_READINGS, validate_meter_count
from .read_options import DEFAULT_READ_OPTIONS, NoMetersError, ReadOptions
from .read_result import Finding, MeterOrigin, ReadResult
from .readers.registry import read_channel_groups
from .readings.conversion import ChannelConverter, guess_commodity
from .readings.future import drop_future_readings
from .readings.merge import concatenate_registers, merge_meters
from .readings.quality import check_quality
from .units import match_commodity


@dataclass(frozen=True)
class FileChannels:
    channels: list[NamedChannel]
    findings: list[Finding]
    """About the parts of the file that hold no meter."""
    bills: list[NamedChannel] = field(default_factory=list)

    @property
    def layout_hash(self) -> str:
        return _hash_layouts(self.channels or self.bills)


def read_meter_files(
    sources: Sequence[Path | Upload], timezone: str, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> ReadResult:
    """Return the meters in `sources`. Meters of one name are merged, and a later file takes precedence."""
    require_timezone(timezone)
    files = [read_channels(source, timezone, options) for source in sources]
    layout_hash = _hash_layouts([each for file in files for each in file.channels or file.bills])
    builder = _ResultBuilder(timezone, options, layout_hash)
    files = _join_registers(_mark_mixed_units(_unify_case(files, options)), options, builder.findings)
    while files:
        builder.add_file(files.pop(0))
    return builder.build_result()


def read_channels(source: Path | Upload, timezone: str, options: ReadOptions) -> FileChannels:
    """Return the channels of `source`, unconverted. A part without any is skipped with a finding, unless all are."""
    file = load_file(source)
    name, members = file.name, extract_files(file)
    del file  # content can be most of the memory in use, so each member is released once it is parsed
    channels: list[NamedChannel] = []
    errors: list[NoMetersError] = []
    while members:
        member_name = members[0].name
        try:
            groups = read_channel_groups(members.pop(0), timezone, options)
        except NoMetersError as error:
            errors.append(error)
            continue
        found: list[NamedChannel] = []
        for group in groups:
            try:
                found.extend(_name_channel(channel, group, member_name) for channel in group.channels)
            except NoMetersError as error:
                errors.append(error)
        summaries = [each for each in found if each.channel.billing and not each.channel.billing.is_stated]
        if summaries and not all(each.channel.billing for each in found):
            found = [each for each in found if each not in summaries]
            errors.append(NoMetersError(f"{member_name} has monthly totals beside its readings."))
        channels += found
    if not channels:
        remedy = "it needs rows with a date and a number, such as 2024-01-31 13:00,42.5"
        raise errors[0] if errors else MeterwatchError(f"{name} holds no readings; {remedy}.")
    [marked] = _mark_mixed_units([FileChannels(channels, list(map(_describe_omission, errors)))])
    bills = [each for each in marked.channels if each.channel.billing]
    return replace(marked, channels=[each for each in marked.channels if not each.channel.billing], bills=bills)


def _describe_omission(error: NoMetersError) -> Finding:
    return Finding("left out", f"Left out: {error}")


def _hash_layouts(channels: list[NamedChannel]) -> str:
    return hashlib.sha256("\n".join(sorted({each.group.layout for each in channels})).encode()).hexdigest()[:16]


def _name_channel(channel: Channel, group: ChannelGroup, file_name: str) -> NamedChannel:
    if channel.is_normalized:
        return NamedChannel(channel, file_name, False, group)
    name, is_unnamed = channel.name, bool(re.fullmatch(r"|export|net|\(\S+\)", channel.name))
    if group.sheet_name and (is_unnamed or keywords.VALUE.covers(name)):
        name, is_unnamed = f"{name} {group.sheet_name}", True
    elif is_unnamed:
        name = re.sub(r"\.\w{1,7}$", "", file_name) + f" {name}"
    descriptions = (*(channel.descriptions or [""]), file_name)
    return NamedChannel(replace(channel, name=name.strip(), descriptions=descriptions), file_name, is_unnamed, group)


def _map_channels(file: FileChannels, update: Callable[[Channel], Channel]) -> FileChannels:
    return replace(file, channels=[replace(each, channel=update(each.channel)) for each in file.channels])


def _mark_mixed_units(files: list[FileChannels]) -> list[FileChannels]:
    """Set `has_mixed_peers` if the channels without a unit are of several commodities."""
    channels = [each.channel for file in files for each in file.channels if not each.channel.unit]
    commodities = set(map(guess_commodity, channels))
    # Beside a meter named just "Gas", one that names no commodity is of another.
    if not any(
        match_commodity(channel.name) in ("gas", "water") and not re.search(r"\d", channel.name) for channel in channels
    ):
        commodities -= {None}
    if len(commodities) < 2:
        return files
    return [_map_channels(file, lambda channel: replace(channel, has_mixed_peers=True)) for file in files]


def _unify_case(files: list[FileChannels], options: ReadOptions) -> list[FileChannels]:
    """Give each name the case that it has in an earlier file. Within one file, "a" and "A" are two meters."""
    spellings: dict[str, str] = {}
    unified = []
    for file in files:
        names = {each.channel.name for each in file.channels}
        renames = {name: spellings.get(name.casefold(), name) for name in names - options.corrections.keys()}
        renames = {name: earlier for name, earlier in renames.items() if earlier not in names}
        unified.append(_map_channels(file, partial(_rename_channel, renames)))
        spellings = {name.casefold(): name for name in sorted(names - renames.keys())} | spellings
    return unified


def _rename_channel(renames: dict[str, str], channel: Channel) -> Channel:
    return replace(channel, name=renames.get(channel.name, channel.name))


def _join_registers(files: list[FileChannels], options: ReadOptions, findings: list[Finding]) -> list[FileChannels]:
    """Replace the pieces of each register by their concatenation, which has the use between two pieces too."""
    pieces: dict[object, list[NamedChannel]] = defaultdict(list)
    for each in (each for file in files for each in file.channels):
        channel, override = each.channel, options.corrections.get(each.channel.name, {})
        name = override.get("name") or ((each.group.layout, channel.is_export) if each.is_unnamed else channel.name)
        pieces[name, channel.unit, override.get("unit"), override.get("values"), override.get("skip")].append(each)
    replacements: dict[NamedChannel, NamedChannel | None] = {}
    for first, *others in (group for group in pieces.values() if len(group) > 1):
        value_type = options.corrections.get(first.channel.name, {}).get("values") or options.values
        if joined := concatenate_registers([each.channel for each in (first, *others)], value_type):
            replacements |= {first: replace(first, channel=joined), **dict.fromkeys(others)}
            renamed = (each for each in others if each.is_unnamed and each.channel.name != joined.name)
            findings += [_describe_continuation(joined.name, each.file_name) for each in renamed]
    return [replace(f, channels=[*filter(None, (replacements.get(each, each) for each in f.channels))]) for f in files]


def _describe_continuation(name: str, file_name: str) -> Finding:
    return Finding("joined", f'It names no meter and carries on from "{name}", so the two were joined.', file_name)


class _ResultBuilder:
    def __init__(self, timezone: str, options: ReadOptions, layout_hash: str) -> None:
        self.timezone, self.options, self.layout_hash = timezone, options, layout_hash
        self.meters: dict[str, Meter] = {}
        self.origins: dict[str, MeterOrigin] = {}
        self.findings: list[Finding] = []
        self.unnamed_meters: dict[str, list[str]] = defaultdict(list)  # named after their files, by layout
        self.inferred_options: dict[str, set[object]] = defaultdict(set)
        self.missing_count = 0
        self.bills: list[NamedChannel] = []

    def add_file(self, file: FileChannels) -> None:
        """Add the meters of `file`. A channel that gives none is skipped with a finding, unless every one is."""
        errors: list[NoMetersError] = []
        for file_name, channels in groupby(file.channels, lambda each: each.file_name):
            converter = ChannelConverter(file_name, self.timezone, self.options, self.findings, self.inferred_options)
            for named in channels:
                try:
                    self._add_channel(named, converter)
                except NoMetersError as error:
                    errors.append(error)
        self.bills += [each for each in file.bills if not self._is_skipped(each)]
        if errors and len(errors) == len(file.channels) + len(file.bills):
            raise errors[0]
        self.findings += [*file.findings, *map(_describe_omission, errors)]

    def build_result(self) -> ReadResult:
        collector = BillCollector(self.timezone, self.findings, self.meters)
        errors = list(filter(None, (collector.try_add_channel(each, self.options) for each in self.bills)))
        if errors and not (self.meters or collector.meters):
            raise errors[0]
        if not (self.meters or collector.meters):
            raise MeterwatchError("There is no meter to read; give a file of readings, and do not skip every meter.")
        quality = [finding for meter in self.meters.values() for finding in check_quality(meter, self.timezone)]
        findings = tuple(dict.fromkeys(self.findings + quality + collector.check_continuity()))
        result = ReadResult(self.meters, findings, self.layout_hash, self.origins, self._resolve_options())
        meter_configs = collector.assign_buildings(SiteConfig()).meter_configs
        return replace(result, bills=collector.meters, bill_origins=collector.origins, meter_configs=meter_configs)

    def _resolve_options(self) -> ReadOptions:
        """Return the options, with each unset field filled in if all channels inferred the same value."""
        unanimous: dict[str, Any] = {
            name: next(iter(values))
            for name, values in self.inferred_options.items()
            if len(values) == 1 and getattr(self.options, name) is None
        }
        overrides = dict(self.options.corrections)
        for origin in self.origins.values():
            if origin.value_type != "interval":
                overrides[origin.name] = {**overrides.get(origin.name, {}), "values": origin.value_type}
        return replace(self.options, corrections=overrides, **unanimous)

    def _is_skipped(self, named: NamedChannel) -> bool:
        return bool(self.options.corrections.get(named.channel.name, {}).get("skip"))

    def _add_channel(self, named: NamedChannel, converter: ChannelConverter) -> None:
        if self._is_skipped(named):
            return
        meter, origin = converter.convert_channel(named.channel)
        meter, note = drop_future_readings(meter, int(time.time()), self.timezone)
        if note:
            self.findings.append(Finding("future", note, named.file_name, meter.name))
        if named.is_unnamed and meter.name == origin.name:
            layout = f"{named.group.layout} {named.channel.is_export} {meter.unit}"
            meter = self._rename_continuation(meter, layout, named.file_name)
        self._add_meter(meter, origin, named.file_name)

    def _rename_continuation(self, meter: Meter, layout: str, file_name: str) -> Meter:
        """Give `meter` the name of the only earlier unnamed meter of `layout`, unless their readings conflict."""
        names = self.unnamed_meters[layout]
        if len(names) == 1 and names[0] != meter.name:
            earlier = self.meters[names[0]]
            old, new = earlier.readings.dropna().align(meter.readings.dropna(), join="inner")
            if (earlier.interval == meter.interval and old.empty) or ((old - new).abs() < 1e-6).mean() > 0.9:
                self.findings.append(_describe_continuation(earlier.name, file_name))
                return replace(meter, name=earlier.name)
        names.append(meter.name)
        return meter

    def _add_meter(self, meter: Meter, origin: MeterOrigin, file_name: str) -> None:
        if existing := self.meters.get(meter.name):
            self.missing_count -= int(existing.readings.isna().sum())
            meter, findings = merge_meters(existing, meter, self.timezone)
            self.findings += [replace(finding, file_name=file_name) for finding in findings]
        self.meters[meter.name] = meter
        self.origins.setdefault(meter.name, origin)
        validate_meter_count(file_name, len(self.meters))
        self.missing_count += int(meter.readings.isna().sum())
        if self.missing_count > MAX_MISSING_READINGS:
            problem = f"its gaps exceed the limit of {MAX_MISSING_READINGS:,} intervals"
            raise MeterwatchError(f"{file_name}: {problem}; check the years, or split the file.")
