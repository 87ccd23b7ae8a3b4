"""The note that accompanies totals while inferred sub-meters are unconfirmed."""

from collections.abc import Callable, Mapping

from ..formatting import format_count

_MAX_NAMES = 8


def describe_unconfirmed_sub_meters(main_meters: Mapping[str, str], get_display_name: Callable[[str], str]) -> str:
    """Return "" if `main_meters`, the inferred main meter of each sub-meter, is empty."""
    if not main_meters:
        return ""
    sub_meters: dict[str, list[str]] = {}
    for sub, main in list(main_meters.items())[:_MAX_NAMES]:
        sub_meters.setdefault(get_display_name(main), []).append(get_display_name(sub))
    clauses = [f"{main} includes {', '.join(names)}" for main, names in sub_meters.items()]
    if (other_count := len(main_meters) - _MAX_NAMES) > 0:
        clauses.append(f"and likewise for {format_count(other_count, 'other meter')}")
    return f"The readings suggest that {'; '.join(clauses)}. Totals count that use once, but nobody has confirmed it."
