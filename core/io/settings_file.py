"""The settings file, version 1: the `settings`, `calendar` and `prices` of a `SiteConfig`, as JSON."""

import json
from dataclasses import asdict
from pathlib import Path

from ..domain.config import SiteConfig
from ..errors import MeterwatchError


def format_settings_file(config: SiteConfig) -> str:
    content = {name: asdict(getattr(config, name)) for name in ("settings", "calendar", "prices")}
    return json.dumps(
        content, indent=2, default=lambda each: sorted(each) if isinstance(each, frozenset) else str(each)
    )


def read_settings_file(path: Path) -> SiteConfig:
    from pydantic import TypeAdapter, ValidationError  # slow to import, and rarely needed

    try:
        return TypeAdapter(SiteConfig).validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "not a settings file"
        raise MeterwatchError(f"{path.name}: {key}: {first['msg']}.", "settings") from error
