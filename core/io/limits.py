"""Limits on the size of input. The limit on bytes is `files.MAX_FILE_BYTES`."""

from ..errors import MeterwatchError

MAX_METERS = 2_000
MAX_SPAN_YEARS = 30
MAX_SPAN_S = MAX_SPAN_YEARS * 365.25 * 86400
MAX_MISSING_READINGS = 30_000_000
"""Over all meters: a few rows, years apart, could otherwise exhaust the memory."""
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_COLUMNS = 10_000
MAX_ARCHIVE_FILES = 5_000
MAX_ARCHIVE_DEPTH = 3
MAX_XML_DEPTH = 50


def validate_meter_count(file_name: str, meter_count: int) -> None:
    if meter_count > MAX_METERS:
        raise MeterwatchError(f"{file_name} exceeds the limit of {MAX_METERS:,} meters; split it into several sites.")
