"""Decode a file into sheets, by its signature: a workbook, Parquet, or else delimited text."""

import io
import re
from datetime import datetime, time, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from ....errors import MeterwatchError
from ...archives import ZIP_SIGNATURE
from ...files import Upload, validate_file_size
from ...read_options import NoMetersError
from .delimited import DelimitedText
from .sheets import HEAD_ROW_COUNT, Sheet, build_columns, validate_shape
from .table import Column

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_sheets(file: Upload) -> list[Sheet]:
    if file.content.startswith((ZIP_SIGNATURE, _XLS_SIGNATURE)):
        return _read_workbook(file)
    if file.content.startswith(b"PAR1"):
        return [_read_parquet(file)]
    if file.content.startswith((b"%PDF", b"\x89PNG", b"\xff\xd8\xff")):
        raise NoMetersError(f"{file.name} is a PDF or an image; download the readings as CSV, Excel or XML.")
    if re.match(rb'\s*(\[\s*)*\{\s*"', file.content):
        raise NoMetersError(f"{file.name} is JSON, not a table; download it as CSV or Excel.")
    text = DelimitedText(file)
    return [Sheet(text.head, text.read_columns, text.iter_rows, text.separator)]


def _read_workbook(file: Upload) -> list[Sheet]:
    """Return the sheets of `file`. They are named only if there are several."""
    from python_calamine import CalamineError, CalamineWorkbook

    def read_sheet(name: str) -> Sheet:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        rows = [[_format_cell(cell) for cell in row] for row in cells]
        head, name = rows[:HEAD_ROW_COUNT], name if len(workbook.sheet_names) > 1 else ""
        return Sheet(head, lambda first_row: build_columns(file.name, iter(rows[first_row:])), lambda: rows, name=name)

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.content))
        return [read_sheet(name) for name in workbook.sheet_names]
    except (CalamineError, OSError, ValueError, OverflowError) as error:
        raise MeterwatchError(f"{file.name} cannot be opened as a workbook; save it again as xlsx or CSV.") from error


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        return text + "0" * (text[-4:-3] == "." and "e" not in text)  # unlike 1.234, 1.2340 cannot be a thousand
    if isinstance(cell, datetime):
        # Excel stores times as fractions of a day, so 01:00 can be decoded as 00:59:59.999.
        return (cell + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second, microseconds=cell.microsecond)
    if isinstance(cell, timedelta):
        seconds = round(cell.total_seconds())
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return str(cell)


def _read_parquet(file: Upload) -> Sheet:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(pa.BufferReader(file.content))
        validate_shape(file.name, parquet.metadata.num_rows, parquet.metadata.num_columns)
        chunks: dict[int, list[pa.Array]] = {}
        size_bytes = 0
        for batch in parquet.iter_batches():
            size_bytes += batch.nbytes
            validate_file_size(file.name, size_bytes)
            for index, cells in enumerate(batch.columns):
                chunks.setdefault(index, []).append(_encode_cells(cells))
        headers = ["" if name.startswith("__index_level") else name for name in parquet.schema_arrow.names]
        return Sheet.from_columns([headers], [Column.from_arrow(pa.chunked_array(c)) for c in chunks.values()])
    except (pa.ArrowException, OSError, ValueError) as error:
        raise MeterwatchError(f"{file.name} is not a valid Parquet file of scalar columns; export it again.") from error


def _encode_cells(cells: pa.Array) -> pa.Array:
    """Return float64 `cells` unchanged, and any other type as dictionary-encoded strings."""
    if pa.types.is_timestamp(cells.type):
        seconds = pc.cast(cells, pa.timestamp("s", cells.type.tz), safe=False).dictionary_encode(null_encoding="encode")
        return pa.DictionaryArray.from_arrays(seconds.indices, seconds.dictionary.cast(pa.string()).fill_null(""))
    return cells if cells.type == pa.float64() else cells.cast(pa.string()).fill_null("").dictionary_encode()
