"""Text for labels, axes and badges."""

import re
from collections.abc import Sequence

from core.domain.incident import Incident
from core.domain.meter import Meter
from core.formatting import format_count


def escape_markdown(text: object) -> str:
    """Return `text` for a label or message, in which Streamlit would render Markdown, maths, icons and links."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # URLs and :shortcodes: are matched after unescaping, so a word joiner (U+2060) has to break them up.
    return re.sub(r"(\\[:@]|www(?=\\\.))(?=[^\s\d])", "\\1\u2060", escaped)


def format_axis_title(meter: Meter) -> str:
    """Return the unit and interval of `meter`, such as "kWh per 15 minutes"."""
    minutes = round(meter.interval.total_seconds() / 60)
    interval = format_count(minutes // 60, "hour") if minutes % 60 == 0 else format_count(minutes, "minute")
    return f"{meter.unit} per { {60: 'hour', 1440: 'day'}.get(minutes, interval) }"


def format_incident_badges(incidents: Sequence[Incident]) -> list[str]:
    """Return Markdown badges for the state of one event, which consists of `incidents`."""
    is_explained = all(incident.explanation for incident in incidents)
    badges = {
        ":red-badge[:material/priority_high: Urgent]": any(each.is_urgent and each.is_open for each in incidents),
        ":gray-badge[Was urgent]": all(incident.is_urgent and not incident.is_open for incident in incidents),
        ":green-badge[:material/check: Not waste]": is_explained,
        ":orange-badge[:material/bolt: Still going on]": not is_explained and any(each.is_open for each in incidents),
        ":gray-badge[:material/hourglass: Provisional]": all(incident.is_provisional for incident in incidents),
    }
    return [badge for badge, applies in badges.items() if applies]
