"""Status columns, which flag readings as estimated or invalid."""

import numpy as np

from ... import keywords
from .table import Column

_TRUE, _FALSE = {"y", "yes", "true", "1", "ja", "oui", "si"}, {"n", "no", "false", "0", "nein", "nee", "non"}


def is_status_header(header: str) -> bool:
    return keywords.STATUS.occurs_in(header) or _is_covered(header, keywords.INVALID)


def find_estimated_rows(columns: list[Column]) -> np.ndarray | None:
    """Return a mask of the rows flagged as estimated, or None if `columns` has no status column."""
    masks = []
    for column in columns:
        if column.cell_type in ("text", "blank") and keywords.STATUS.occurs_in(column.header):
            codes, labels = column.categories
            flags = {"e", "s", "f", *(_TRUE if keywords.ESTIMATED.covers(column.header) else ())}
            is_estimated = [label.lower() in flags or keywords.ESTIMATED.occurs_in(label) for label in labels]
            masks.append(np.array(is_estimated)[codes])
    return np.logical_or.reduce(masks) if masks else None


def find_invalid_rows(columns: list[Column], names: dict[Column, str]) -> dict[Column, np.ndarray]:
    """Return a mask of the rows flagged as invalid, for each value column in `names` that has any."""
    masks: dict[Column, np.ndarray] = {}
    flags = [column for column in columns if column not in names and is_status_header(column.header)]
    for flag in flags:
        if (mask := _parse_invalid_flags(flag)).any():
            for column in _find_flagged_columns(flag, flags, columns, names):
                masks[column] = masks.get(column, False) | mask
    return masks


def _is_covered(text: str, words: keywords.Keywords) -> bool:
    return words.covers(keywords.QUALIFIER.remove_from(text)) or words.covers(text)


def _parse_invalid_flags(column: Column) -> np.ndarray:
    """Return a mask of the cells that say only that a reading is invalid. A note such as "boiler fault" does not."""
    codes, labels = column.categories
    is_negated, is_validity = keywords.INVALID.occurs_in(column.header), keywords.VALID.occurs_in(column.header)
    booleans = _TRUE if is_negated else _FALSE if is_validity else set()
    is_invalid = [label.lower() in booleans or _is_covered(label, keywords.INVALID) for label in labels]
    return np.asarray(np.array(is_invalid)[codes])


def _find_flagged_columns(
    flag: Column, flags: list[Column], columns: list[Column], names: dict[Column, str]
) -> list[Column]:
    """Return the value columns that `flag` is about: the one that it names, the one before it, or else all."""
    generic = keywords.STATUS, keywords.INVALID, keywords.VALID, keywords.QUALIFIER, keywords.QUANTITY
    if subject := keywords.remove_keywords(flag.header, *generic):
        named = [column for column, name in names.items() if keywords.remove_keywords(name, *generic) == subject]
        # "Chiller status" beside one column of readings is the state of a machine.
        if named or not (keywords.FILLER.covers(subject) or subject in ("type", "indicator", "kwh")):
            return named
    preceding = [column for column in columns[: columns.index(flag)] if column in names]
    is_interleaved = sum(other.header[:4] == flag.header[:4] for other in flags) > 1
    return preceding[-1:] if is_interleaved and preceding else list(names)
