"""Tell calendar and weather files from meter files."""

import codecs
from contextlib import suppress
from typing import Literal

from ..errors import MeterwatchError
from .archives import GZIP_SIGNATURE, ZIP_SIGNATURE, extract_files
from .files import Upload
from .readers.tabular.sheet_formats import read_sheets
from .readers.tabular.table_detection import find_tables
from .weather.columns import has_only_weather

SiteFileKind = Literal["calendar", "weather"]

_SAMPLE_BYTES = 2**16
_MAX_BINARY_BYTES = 5 * 10**6
"""A workbook or archive cannot be sampled. A larger one is taken for a meter file without being opened."""
_BINARY_SIGNATURES = (ZIP_SIGNATURE, GZIP_SIGNATURE, b"PAR1", b"\xd0\xcf\x11\xe0")


def classify_file(file: Upload) -> SiteFileKind | None:
    """Return the kind of `file`, or None if it may hold meter readings, even beside a temperature."""
    if b"BEGIN:VCALENDAR" in file.content[:1000].replace(b"\0", b"").upper():  # UTF-16 has null bytes
        return "calendar"
    if file.content.startswith(_BINARY_SIGNATURES) and len(file.content) > _MAX_BINARY_BYTES:
        return None
    with suppress(MeterwatchError):  # the meter reader reports what is wrong with the file
        tables = (
            table
            for member in extract_files(file)
            for sheet in read_sheets(_take_sample(member))
            for table in find_tables(member, sheet)
        )
        if set(map(has_only_weather, tables)) == {True}:
            return "weather"
    return None


def _take_sample(file: Upload) -> Upload:
    """Return the first lines of `file`, or all of it if it is binary."""
    if len(file.content) <= _SAMPLE_BYTES or file.content.startswith(_BINARY_SIGNATURES):
        return file
    is_utf_16 = file.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = file.content[:_SAMPLE_BYTES]
    return Upload(file.name, sample if is_utf_16 else sample.rpartition(b"\n")[0] or sample)
