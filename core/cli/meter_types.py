"""`--commodity` and `--generation`."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from ..domain.config import SiteConfig
from ..domain.meter import MeterLike
from ..errors import require

ConfigT = TypeVar("ConfigT", bound=SiteConfig)


def apply_meter_types(
    config: ConfigT,
    meters: Mapping[str, MeterLike],
    commodities: list[str] | None,
    generation_patterns: list[str] | None,
) -> ConfigT:
    """Return `config` with each `[NAME=]COMMODITY` applied. One without a name applies to all the other meters."""
    commodity_by_meter: dict[str, Any] = {}
    for text in sorted(commodities or (), key=lambda text: "=" in text):
        pattern, _, commodity = text.rpartition("=")
        commodity_by_meter |= dict.fromkeys(_match_meters("commodity", pattern or "*", meters), commodity.lower())
    for name, commodity in commodity_by_meter.items():
        config = config.with_meter_type(meters[name], commodity)
    for pattern in generation_patterns or ():
        for name in _match_meters("generation", pattern, meters):
            config = config.with_meter_type(meters[name], role="generation")
    return config


def _match_meters(parameter: str, pattern: str, names: Collection[str]) -> list[str]:
    matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
    require(matches, parameter, f"given for one of the meters {', '.join(list(names)[:20])}", pattern)
    return matches
