"""Parse the XML of Green Button (NAESB ESPI) into streams of readings.

The file is an Atom feed whose entries are joined by links. An IntervalBlock belongs to a MeterReading, which has a
ReadingType and belongs to a UsagePoint.
"""

import io
import re
from collections import Counter
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd

from ...errors import MeterwatchError
from .. import keywords
from ..files import Upload, decode_text
from ..limits import MAX_XML_DEPTH
from ..read_result import quote_cell

_RESOURCE_TYPES = ("UsagePoint", "MeterReading", "ReadingType", "LocalTimeParameters")
_SUMMARY_TYPES = ("UsageSummary", "ElectricPowerUsageSummary")
_COST_UNITS = 100_000
"""Costs are in hundred-thousandths of the currency."""
_SUMMARY_SECONDS = range(14 * 86400, 400 * 86400)
"""Some utilities fill `billingPeriod` with a placeholder."""
MEASURED, ESTIMATED, UNMEASURED = range(3)
_DEFAULT_QUALITY = -1
# QualityOfReading: edited, estimated in two ways, questionable, derived and normalized for weather; then forecast.
_QUALITIES = dict.fromkeys(("7", "8", "9", "10", "11", "15"), ESTIMATED) | {"12": UNMEASURED}
_UNMEASURED_WORDS = keywords.Keywords("forecast, projected, missing, invalid")
_Fields = dict[str, str]
_Reading = tuple[float, float, float, int, float]
"""Start, duration, value, quality and cost. An absent number is NaN."""


@dataclass(frozen=True, eq=False)
class Stream:
    """The readings of one MeterReading."""

    point_name: str
    service_kind: str
    reading_type: _Fields
    readings: pd.DataFrame
    """Has `start_s`, `length_s` (0 if unknown), `value` (after the power of ten), `quality` and `cost`."""


@dataclass(eq=False)
class _Entry:
    resource_type: str = ""
    title: str = ""
    links: dict[str, list[str]] = field(default_factory=dict)
    fields: _Fields = field(default_factory=dict)
    blocks: list[tuple[_Fields, list[_Reading]]] = field(default_factory=list)
    """The fields of each block's `interval`, and its readings."""
    summaries: list[_Fields] = field(default_factory=list)

    def get_hrefs(self, *relations: str) -> set[str]:
        return {href for relation in relations for href in self.links.get(relation, [])}


def parse_streams(file: Upload) -> tuple[list[Stream], bool]:
    """Return the streams of `file`, and whether it declares a local time without an offset from UTC."""
    from defusedxml import DefusedXmlException

    try:
        entries = _parse_entries(file)
        points, meter_readings, reading_types, time_parameters = (
            [entry for entry in entries if entry.resource_type == resource_type] for resource_type in _RESOURCE_TYPES
        )
        names = _name_points(points)
        blocks: dict[tuple[_Entry | None, _Entry | None, str], list[tuple[_Fields, list[_Reading]]]] = {}
        for entry in (entry for entry in entries if entry.blocks):
            parent = _find_parent(entry, meter_readings)
            point = _find_parent(parent or entry, points)
            for interval, readings in entry.blocks:
                name = names[point] if point else interval.get("servicePointId", "")
                blocks.setdefault((point, parent, name), []).append((interval, readings))
        streams = []
        for (point, parent, name), members in blocks.items():
            reading_type = _find_reading_type(parent, reading_types, members[0][0])
            service_kind = point.fields.get("kind", "") if point else ""
            streams.append(Stream(name, service_kind, reading_type, _build_frame(members, reading_type)))
        metered_points = {point for point, _, _ in blocks}
        streams += [] if None in metered_points else _build_summary_streams(entries, names, metered_points)
    except (ParseError, DefusedXmlException, ValueError, OverflowError) as error:
        raise MeterwatchError(f"{file.name} is not valid Green Button XML ({error}); download it again.") from error
    return streams, any(entry.fields.get("tzOffset") == "0" for entry in time_parameters)


def _build_summary_streams(
    entries: list[_Entry], names: dict[_Entry, str], metered_points: set[_Entry | None]
) -> list[Stream]:
    """Return the bills in the usage summaries of each point that has no readings, as one stream for each unit."""
    bills: dict[tuple[_Entry | None, str], list[_Reading]] = {}
    for entry in (entry for entry in entries if entry.summaries):
        point = _find_parent(entry, list(names))
        for fields in entry.summaries if point not in metered_points else []:
            if "start" in fields and "value" in fields and int(fields.get("duration", 0)) in _SUMMARY_SECONDS:
                value = float(fields["value"]) * 10.0 ** int(fields.get("powerOfTenMultiplier", 0))
                quality = _parse_quality(fields.get("qualityOfReading", ""))
                cost = _parse_cost(fields.get("billLastPeriod", ""))
                reading = float(fields["start"]), float(fields["duration"]), value, quality, cost
                bills.setdefault((point, fields.get("uom", "")), []).append(reading)
    return [
        Stream(names[point] if point else "", point.fields.get("kind", "") if point else "", {"uom": uom}, frame)
        for (point, uom), readings in bills.items()
        for frame in [_build_frame([({}, readings)], {})]
    ]


def _name_points(points: list[_Entry]) -> dict[_Entry, str]:
    """Name each point by the id in its URL or else by its title, with a number if that is not unique."""
    ids = [point.links.get("self", [""])[0].rsplit("/", 1)[-1] for point in points]
    names = [id_ if len(id_) > 4 and re.search(r"\d", id_) else points[index].title for index, id_ in enumerate(ids)]
    counts = Counter(names)
    return {points[index]: name + f" {index + 1}" * (counts[name] > 1) for index, name in enumerate(names)}


def _find_parent(entry: _Entry, candidates: list[_Entry]) -> _Entry | None:
    """Return the candidate that links to `entry` or its collection, else the one whose URL is a prefix of its URL."""
    hrefs = entry.get_hrefs("self", "up")
    by_link = (each for each in candidates if hrefs & each.get_hrefs("related"))
    urls = ((each, f"{url}/") for each in candidates for url in each.get_hrefs("self"))
    by_prefix = (each for each, url in urls if any(href.startswith(url) for href in hrefs))
    return next(by_link, None) or next(by_prefix, None) or (candidates[0] if len(candidates) == 1 else None)


def _find_reading_type(parent: _Entry | None, reading_types: list[_Entry], interval: _Fields) -> _Fields:
    """Return the fields of the ReadingType of `parent`. Some utilities state them in a block's `interval` instead."""
    linked = [each for each in reading_types if parent and each.get_hrefs("self") & parent.get_hrefs("related")]
    owned = [each for each in reading_types if parent and each.get_hrefs("up") & parent.get_hrefs("self")]
    fields, *others = [each.fields for each in linked or owned or reading_types] or [{}]
    if any(other != fields for other in others):
        raise ValueError("its readings are not linked to one ReadingType")
    aliases = {"uom": "uom", "unitOfMeasure": "uom", "secondsPerInterval": "intervalLength"}
    return {aliases[name]: text for name, text in interval.items() if name in aliases} | fields


def _build_frame(blocks: list[tuple[_Fields, list[_Reading]]], reading_type: _Fields) -> pd.DataFrame:
    """Join `blocks`, applying the defaults of `reading_type`. A reading without a start follows the previous one."""
    for name, pattern in (("powerOfTenMultiplier", r"[-+]?\d\d?"), ("intervalLength", r"\d{1,9}")):
        if not re.fullmatch(pattern, text := reading_type.get(name, "0"), re.ASCII):
            raise ValueError(f"{name} is {quote_cell(text)}")
    arrays = []
    for interval, readings in blocks:
        array = np.array(readings)
        start_s, length_s = array[:, 0], array[:, 1]
        default_s = float(reading_type.get("intervalLength", 0))
        if not default_s and np.isnan(start_s).all():
            default_s = float(interval.get("duration", 0)) / len(array)
        length_s[np.isnan(length_s)] = default_s
        for index in np.flatnonzero(np.isnan(start_s)):
            if not length_s[index] or not (index or "start" in interval):
                raise ValueError("a reading has no timePeriod, and its block has no start or no interval length")
            start_s[index] = start_s[index - 1] + length_s[index - 1] if index else float(interval["start"])
        arrays.append(array)
    start_s, length_s, values, quality, cost = np.concatenate(arrays).T
    for index in np.flatnonzero(~((start_s > 0) & (start_s < 9e9) & (length_s >= 0) & (length_s < 1e9)))[:1]:
        raise ValueError(f"a reading has start {start_s[index]:.0f} and duration {length_s[index]:.0f}")
    quality[quality == _DEFAULT_QUALITY] = _parse_quality(reading_type.get("defaultQuality", ""))
    values = np.where(np.abs(values) < 1e100, values, np.nan) * 10.0 ** int(reading_type.get("powerOfTenMultiplier", 0))
    columns = {"start_s": start_s.astype(np.int64), "length_s": length_s.astype(np.int64)}
    return pd.DataFrame(columns | {"value": values, "quality": quality, "cost": cost / _COST_UNITS})


def _parse_quality(text: str) -> int:
    by_word = UNMEASURED if _UNMEASURED_WORDS.occurs_in(text) else ESTIMATED * keywords.ESTIMATED.occurs_in(text)
    return _QUALITIES.get(text, by_word)


def _parse_entries(file: Upload) -> list[_Entry]:
    from defusedxml.ElementTree import iterparse

    entries, depth = [_Entry()], 0
    interval: _Fields = {}
    readings: list[_Reading] = []
    for event, element in iterparse(io.StringIO(decode_text(file).lstrip()), ("start", "end")):
        tag, entry = _get_local_name(element), entries[-1]
        if event == "start":
            if (depth := depth + 1) > MAX_XML_DEPTH:
                raise ValueError(f"it nests deeper than the limit of {MAX_XML_DEPTH}")
            if tag == "entry":
                entries.append(_Entry())
            continue
        depth -= 1
        if tag == "IntervalReading":
            if not readings:
                entry.blocks.append((interval, readings))
            readings.append(_parse_reading(element))
        elif tag == "interval":
            interval.update(_collect_leaf_texts(element))
        elif tag in ("IntervalBlock", "entry"):
            interval, readings = {}, []
        elif tag == "link":
            entry.links.setdefault(element.get("rel", ""), []).append(element.get("href", "").strip("/"))
        elif tag == "title":
            entry.title = (element.text or "").strip()
        elif tag in _SUMMARY_TYPES:
            entry.summaries.append(_parse_summary(element))
        elif tag in _RESOURCE_TYPES:
            entry.resource_type, entry.fields = tag, _collect_leaf_texts(element)
        else:
            continue
        element.clear()  # its content has been copied, and a large file would not fit in memory as a tree
    return entries


def _parse_reading(element: Element) -> _Reading:
    fields, quality = _collect_leaf_texts(element), _DEFAULT_QUALITY
    if "quality" in fields or "readingQuality" in fields:  # there may be several
        leaves = (leaf for leaf in element.iter() if _get_local_name(leaf) in ("quality", "readingQuality"))
        quality = max(_parse_quality((leaf.text or "").strip()) for leaf in leaves)
    start_s, length_s, value = (float(fields.get(name, "nan")) for name in ("start", "duration", "value"))
    return start_s, length_s, value, quality, _parse_cost(fields.get("cost", ""))


def _parse_cost(text: str) -> float:
    return float(text) if re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]*)?", text) else np.nan


def _parse_summary(element: Element) -> _Fields:
    """Return the fields of a usage summary that describe its last bill."""
    children = {_get_local_name(child): _collect_leaf_texts(child) for child in element}
    names = ("billingPeriod", "billLastPeriod", "overallConsumptionLastPeriod", "qualityOfReading")
    return {field: text for name in names for field, text in children.get(name, {}).items()}


def _get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _collect_leaf_texts(element: Element) -> _Fields:
    return {_get_local_name(leaf): text for leaf in element.iter() if (text := (leaf.text or "").strip())}
