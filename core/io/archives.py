"""Extraction of gzip and zip files, within the limits on size."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import reduce
from pathlib import PurePosixPath

from ..errors import MeterwatchError
from .files import MAX_FILE_BYTES, Upload, validate_file_size
from .limits import MAX_ARCHIVE_DEPTH, MAX_ARCHIVE_FILES, MAX_SHEET_CELLS

ZIP_SIGNATURE, GZIP_SIGNATURE = b"PK\x03\x04", b"\x1f\x8b"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_IGNORED_SUFFIXES = {".pdf", ".xsl", ".xslt", ".xsd", ".html", ".htm", ".md", ".png", ".jpg", ".json", ".docx"}


def extract_files(file: Upload) -> list[Upload]:
    """Return the members of `file` if it is an archive, else `file` itself. A workbook is not extracted."""
    members: list[Upload] = []
    total_bytes = 0
    try:
        for member, size_bytes in _iter_members(file, 0):
            total_bytes += size_bytes
            validate_file_size(file.name, total_bytes)
            if len(members) >= MAX_ARCHIVE_FILES:
                raise MeterwatchError(f"{file.name} exceeds the limit of {MAX_ARCHIVE_FILES:,} files; split it.")
            members.append(member)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise MeterwatchError(f"{file.name} is damaged, truncated or password-protected; download it again.") from error
    return members


def _iter_members(file: Upload, depth: int) -> Iterator[tuple[Upload, int]]:
    """Yield each member of `file`, recursively, with its uncompressed size."""
    if depth > MAX_ARCHIVE_DEPTH:
        raise MeterwatchError(f"{file.name} exceeds the limit of {MAX_ARCHIVE_DEPTH} nested archives; extract it.")
    if file.content.startswith(GZIP_SIGNATURE):
        yield from _iter_members(Upload(file.name.removesuffix(".gz"), _decompress_gzip(file)), depth + 1)
    elif file.content.startswith(ZIP_SIGNATURE):
        archive = zipfile.ZipFile(io.BytesIO(file.content))
        # zipfile never returns more bytes than an entry declares, so the declared sizes are upper bounds.
        size_bytes = sum(entry.file_size for entry in archive.infolist())
        validate_file_size(file.name, size_bytes)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            _validate_sheet_sizes(file.name, archive)
            yield file, size_bytes
            return
        for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
            path = PurePosixPath(entry.filename)
            if entry.file_size and not path.name.startswith(".") and path.suffix.lower() not in _IGNORED_SUFFIXES:
                yield from _iter_members(Upload(path.name, archive.read(entry)), depth + 1)
    else:
        yield file, len(file.content)


def _validate_sheet_sizes(file_name: str, workbook: zipfile.ZipFile) -> None:
    """Bound each sheet's extent. It is loaded as a dense rectangle, so one distant cell could exhaust the memory."""
    for part in workbook.namelist():
        if part.startswith("xl/") and part.endswith(".xml"):
            xml = workbook.read(part)
            last_column = max({b"Z", *re.findall(rb'c r="([A-Z]{2,9})\d', xml)}, key=lambda name: (len(name), name))
            column_count = reduce(lambda number, letter: 26 * number + letter - ord("@"), last_column, 0)
            row_count = max(map(int, re.findall(rb'row r="(\d{1,12})"', xml)), default=1)
            if column_count * row_count > MAX_SHEET_CELLS:
                problem = f"has a sheet that exceeds the limit of {MAX_SHEET_CELLS:,} cells"
                raise MeterwatchError(f"{file_name} {problem}; save it as CSV.")


def _decompress_gzip(file: Upload) -> bytes:
    # The trailer holds the size modulo 4 GB, so most oversized files need no buffer. They are still read up to the
    # limit, because the trailer of a truncated file is arbitrary.
    should_buffer = int.from_bytes(file.content[-4:], "little") <= MAX_FILE_BYTES
    content = io.BytesIO()
    with gzip.open(io.BytesIO(file.content)) as stream:
        while block := stream.read(2**22):
            validate_file_size(file.name, stream.tell())
            if should_buffer:
                content.write(block)
    return content.getvalue()
