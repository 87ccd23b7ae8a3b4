"""A new format needs only a reader function and its registration."""

import gzip

import numpy as np

from core.io.channel import Channel, ChannelGroup, TimeAxis, WallTimes
from core.io.readers import registry
from core.io.units import UNITS
from tests.support.archives import build_workbook
from tests.support.meter_files import get_first_timestamp, get_values, make_csv, read_content

MIDNIGHT_S = 1705276800  # 2024-01-15 00:00


def make_group(file, name, cells):
    axis = TimeAxis(WallTimes(MIDNIGHT_S + 1800 * np.arange(len(cells))), lambda _: file.name, "start")
    return ChannelGroup("Logger", [Channel(name, axis, np.array(cells, float), UNITS["kW"])])


def read_logger_file(file, timezone, options):
    return [make_group(file, "Pump", list(file.content[4:]))] if file.content.startswith(b"LOG\0") else []


def read_logger_sheet(file, sheet, timezone, options):
    signature, name, *cells = sheet.head[0]
    return [make_group(file, name, cells)] if signature == "LOG" else []


def test_registered_file_reader_gets_decompression_time_zone_and_unit_conversion(monkeypatch):
    monkeypatch.setattr(registry, "FILE_READERS", [read_logger_file, *registry.FILE_READERS])
    result = read_content(gzip.compress(b"LOG\0" + bytes([8, 2, 6])))
    assert get_values(result) == {"Pump": [4, 1, 3]}
    assert get_first_timestamp(result.meters["Pump"]) == "2024-01-15T00:00:00+01:00"
    assert get_values(read_content(make_csv([5, 3]))) == {"Main": [5, 3]}


def test_registered_sheet_reader_leaves_other_sheets_to_later_readers(monkeypatch):
    monkeypatch.setattr(registry, "SHEET_READERS", [read_logger_sheet, *registry.SHEET_READERS])
    table = [line.split(",") for line in make_csv([5, 3]).splitlines()]
    workbook = build_workbook(A=[["LOG", "Pump", 8, 2]], B=table)
    assert get_values(read_content(workbook)) == {"Pump": [4, 1], "Main": [5, 3]}
