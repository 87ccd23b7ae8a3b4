"""Selecting remote files by name, and making those names safe to store and show."""

import re
from fnmatch import fnmatchcase

from ..io.files import is_ignored_file_name
from .protocol import Field, Request

PATTERNS_FIELD = Field(
    "patterns",
    "File names",
    default="*.csv, *.tsv, *.txt, *.xlsx, *.xml, *.parquet, *.zip, *.gz",
    help="Patterns separated by commas, in any letter case. * stands for any text.",
)
MAX_NAME_LENGTH = 200


def is_selected(request: Request, name: str) -> bool:
    patterns = re.split(r"[,;]", request.values[PATTERNS_FIELD.name].casefold())
    return not is_ignored_file_name(name) and any(fnmatchcase(name.casefold(), each.strip()) for each in patterns)


def sanitize_file_name(name: str) -> str:
    """Return the last path component of `name`, in printable characters. Truncation keeps the suffix."""
    printable = "".join(each if each.isprintable() else "_" for each in " ".join(name.split()))
    return re.split(r"[/\\]", printable)[-1][-MAX_NAME_LENGTH:]
