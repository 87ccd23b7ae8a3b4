"""Run the rules on a meter, and merge their incidents with the classifier's so that one fault is one incident.

An incident that was raised is never dropped for one raised later: the later one takes over its `raised`.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from ...domain.incident import Incident
from ...domain.incident_costs import price_incidents
from ...domain.incident_kind import Kind
from ...domain.meter import OUTPUT_ROLES
from ...domain.site import Site
from ...features.rolling import fill_nan
from ...models.prediction import Prediction
from .context import Match, RuleContext
from .creep import detect_creep
from .leak import detect_leaks
from .limits import detect_demand_over_limit, detect_out_of_hours_use
from .readings import detect_catch_up_readings, detect_implausible_readings, detect_missing_readings, detect_use_in_gaps

Rule = Callable[[RuleContext], Iterable[Match]]

MIN_COUNT_DEVIATION = 2
"""On a coarse meter, the counts by which the sum of some recent readings must differ from its prediction."""


def remove_catch_ups(site: Site, prediction: Prediction) -> tuple[RuleContext, list[Match]]:
    """Return a context whose prediction has no catch-up reading for the classifier to size, and those matches."""
    context = RuleContext(site, prediction)
    catch_ups = [] if context.meter.role in OUTPUT_ROLES else list(detect_catch_up_readings(context))
    if rows := [match.end - 1 for match in catch_ups]:
        observed = context.observed.copy()
        observed[rows] = context.predicted[rows]
        context = RuleContext(site, replace(prediction, frame=prediction.frame.assign(observed=observed)))
    return context, catch_ups


def match_rules(site: Site, prediction: Prediction, last_timestamp: pd.Timestamp) -> tuple[RuleContext, list[Match]]:
    """Return the context of `remove_catch_ups`, and the matches. `last_timestamp` is that of all the site's meters."""
    context, catch_ups = remove_catch_ups(site, prediction)
    # A later rule's incident replaces its twin from an earlier rule.
    rules: list[Rule] = (
        [partial(detect_missing_readings, last_timestamp=last_timestamp)] if prediction.is_profile else []
    )
    rules.append(detect_implausible_readings)
    if context.meter.role not in OUTPUT_ROLES:
        rules.append(detect_out_of_hours_use if prediction.is_profile else detect_creep)
        rules += [detect_use_in_gaps, detect_leaks, detect_demand_over_limit]
    return context, [match for rule in rules for match in rule(context)] + catch_ups


def merge_matches(context: RuleContext, matches: list[Match], classified: list[Incident]) -> list[Incident]:
    """Return the incidents of `matches`, and those of `classified` that report other faults of the meter."""
    incidents = [incident for incident in classified if _is_above_resolution(context, incident)]
    for match in matches:
        rows = {incident: context.get_row(incident.raised) for incident in incidents}
        twins = sorted((each for each in incidents if match.has_twin(each, rows[each])), key=rows.__getitem__)
        earlier = [twin for twin in twins if rows[twin] <= match.raised]
        incidents = [each for each in incidents if each not in twins or each in earlier[:-1]]
        incident = context.build_incident(_exclude_other_faults(context, match, incidents, earlier[:-1]))
        raised = earlier[-1].raised if earlier else incident.raised
        replaced = [twin for twin in twins if twin not in incidents]
        if match.kind == Kind.OVER_LIMIT:  # a costed twin says more about the cause
            is_alerting = map(context.site.should_alert, price_incidents(replaced, context.site))
            incident = next(compress(replaced, is_alerting), incident)
        start = min(incident.start, raised - context.meter.interval)
        score = max(each.score for each in (incident, *replaced))
        incidents.append(replace(incident, start=start, raised=raised, score=score))
    return incidents


def _is_above_resolution(context: RuleContext, incident: Incident) -> bool:
    """Return whether rounding cannot explain `incident`. It changes a sum of consecutive readings by under a count."""
    if not context.prediction.resolution or incident.kind == Kind.NO_DATA:
        return True
    row = context.get_row(incident.raised)
    rows = slice(max(row - context.count_rows(72), 0), row)
    sums = np.cumsum(fill_nan(context.observed[rows] - context.predicted[rows])[::-1])
    return bool(np.abs(sums).max(initial=0) > MIN_COUNT_DEVIATION * context.prediction.resolution)


def _exclude_other_faults(context: RuleContext, match: Match, others: list[Incident], twins: list[Incident]) -> Match:
    """Return `match` from the end of the `twins` that remain, without the excess of other rises in its period."""
    if match.kind not in (Kind.LEAK, Kind.BASELOAD_RISE):
        return match
    excess = np.array(match.excess)
    for other in others:
        if other.kind == Kind.BASELOAD_RISE and other.excess > 0:
            start, end = (context.get_row(each) - match.start for each in (other.start, other.end))
            excess[max(start, 0) : max(end, 0)] -= other.excess / max(end - start, 1)
    twin_ends = [min(context.get_row(twin.end), match.raised - 1, match.end - 1) for twin in twins]
    start = max([match.start, *twin_ends])
    return replace(match, start=start, excess=np.maximum(excess[start - match.start :], 0))
