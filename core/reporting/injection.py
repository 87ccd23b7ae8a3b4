"""The reason why an injected fault raised no incident."""

from ..domain.meter import OUTPUT_ROLES
from ..evaluation.fault_injection import FaultInjection
from ..formatting import format_date

_MIN_VISIBLE_FRACTION = 0.5


def describe_miss(injection: FaultInjection) -> str:
    if incident := next(iter(injection.overlapping_incidents), None):
        if incident.explanation:
            return f"It was seen, but listed as {incident.explanation}, so nobody would have been alerted."
        start = format_date(incident.start, short=True)
        return f"It raised no alert of its own, because it overlaps the incident of {start}. Try another date."
    advice = "A larger size, or a higher sensitivity on the Incidents page, may catch it."
    if injection.site.meters[injection.prediction.meter].role in OUTPUT_ROLES:
        return f"This is a miss: nobody would have been alerted. {advice}"
    outside = f"{injection.outside_fraction:.0%} of its readings left the band"
    if injection.outside_fraction >= _MIN_VISIBLE_FRACTION:
        return f"This is a miss: {outside}, yet nobody would have been alerted. {advice}"
    return f"This is a miss: only {outside}, so it is hard to tell from this meter's ordinary ups and downs. {advice}"
