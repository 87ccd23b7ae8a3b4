"""The registry of readers. To add a format, write a module with a reader function and list that function here.

A reader returns an empty list for input in another format. The first reader that returns a group is used.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..channel import ChannelGroup
from ..files import Upload
from ..read_options import ReadOptions
from .green_button import read_green_button
from .nem12 import read_nem12
from .portfolio_manager import find_entries_header, read_portfolio_manager
from .tabular.reader import read_tables
from .tabular.sheet_formats import read_sheets
from .tabular.sheets import Sheet

FILE_READERS: list[Callable[[Upload, str, ReadOptions], list[ChannelGroup]]] = [read_green_button]
"""For formats that are parsed from bytes. The arguments are the file, the time zone and the options."""
SHEET_READERS: list[Callable[[Upload, Sheet, str, ReadOptions], list[ChannelGroup]]] = [
    read_nem12,
    read_portfolio_manager,
    read_tables,
]
"""For formats of rows, in delimited text, a workbook or Parquet. `read_tables` accepts any table: keep it last."""


def read_channel_groups(file: Upload, timezone: str, options: ReadOptions) -> list[ChannelGroup]:
    """Return the channels of `file`, from the reader for the whole file or else from the reader for each sheet."""
    groups = next(filter(None, (read(file, timezone, options) for read in FILE_READERS)), [])
    sheets = [] if groups else read_sheets(file)
    for sheet in [each for each in sheets if find_entries_header(each) is not None] or sheets:
        groups += next(filter(None, (read(file, sheet, timezone, options) for read in SHEET_READERS)), [])
    # A sheet's name identifies a meter or a month only if several sheets share a layout.
    layout_counts = Counter(group.layout for group in groups)
    return [group if layout_counts[group.layout] > 1 else replace(group, sheet_name="") for group in groups]
