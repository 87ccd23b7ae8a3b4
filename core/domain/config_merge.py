"""The three-way merge of concurrent edits to a site's config."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from ..errors import MeterwatchError
from .config import MeterConfig


class EditConflictError(MeterwatchError):
    """Two users set the same field to different values."""


def merge_edits(base: Any, ours: Any, theirs: Any, field_name: str = "config") -> Any:
    """Return the three-way merge of two edits of `base`. Raise `EditConflictError` if both changed one field."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if all(map(is_dataclass, (base, ours, theirs))):
        merged = {
            name: merge_edits(value, getattr(ours, name), getattr(theirs, name), name)
            for name, value in vars(base).items()
        }
        return replace(base, **merged)
    if isinstance(base, Mapping):
        default = MeterConfig() if field_name == "meter_configs" else None
        merged = {
            key: merge_edits(base.get(key, default), ours.get(key, default), theirs.get(key, default), key)
            for key in {**base, **theirs, **ours}
        }
        return {key: value for key, value in merged.items() if value is not None}
    raise EditConflictError(
        f"Someone else changed the {field_name.replace('_', ' ')} while you were editing, so nothing was saved. "
        "Review their change, then repeat yours."
    )
