"""Predict a site's meters, one peer group at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import count
from typing import Any

from ..domain.meter import OUTPUT_ROLES
from ..domain.settings import Settings
from ..domain.site import Site
from ..errors import MeterwatchError, require
from ..features.training_period import describe_shortfall, get_training_periods
from ..parallel import is_on_cluster, map_parallel
from .group import MeterFailure, Periods, predict_group, uses_peers
from .prediction import Prediction

__all__ = ["MAX_PEER_GROUP_SIZE", "MeterFailure", "list_peer_groups", "predict_meter", "predict_meters"]

MAX_PEER_GROUP_SIZE = 32
"""More peers add little accuracy, and the limit keeps time and memory linear in the number of meters."""
MIN_PARALLEL_GROUPS = 4
"""From this many peer groups, a worker takes whole groups instead of single meters. On a cluster it always does."""


def list_peer_groups(site: Site, settings: Settings) -> list[list[str]]:
    """Return the meters with sufficient history, in groups that share an interval, a direction and a training end."""
    return _group_meters(site, settings, get_training_periods(site, settings))[0]


def predict_meters(
    site: Site,
    settings: Settings = Settings(),
    meters: Collection[str] | None = None,
    progress: Callable[[float], Any] | None = None,
    peer_predictions: Mapping[str, Prediction] | None = None,
) -> tuple[dict[str, Prediction], dict[str, MeterFailure]]:
    """Predict every reading as if the readings had arrived day by day. Return a prediction or a failure per meter.

    `meters` limits the result; other meters still serve as peers. `progress` receives the completed fraction.
    `peer_predictions` replace the fits of peers outside `meters`, and must have the same or an earlier last training
    date.
    """
    for name in meters or ():
        require(name in site.meters, "meter", f"one of the site's meters ({', '.join(list(site.meters)[:10])})", name)
    requested = set(site.meters if meters is None else meters)
    periods = get_training_periods(site, settings)
    groups, shortfalls = _group_meters(site, settings, periods)
    groups = [group for group in groups if requested.intersection(group)]
    if not uses_peers(settings):
        groups = [[name for name in group if name in requested] for group in groups]
    given = {name: prediction for name, prediction in (peer_predictions or {}).items() if name not in requested}
    counter, meter_count = count(1), sum(name not in given for group in groups for name in group)

    def report_progress() -> None:
        if progress:
            progress(min(next(counter) / meter_count, 1))

    shared = (settings, requested, None, None, given)
    jobs = [(site.select_meters(*group), {name: periods[name] for name in group}, *shared) for group in groups]
    results: dict[str, Prediction | MeterFailure] = {**shortfalls}
    if len(groups) < MIN_PARALLEL_GROUPS and not is_on_cluster():
        for job in jobs:
            results |= predict_group(*job, map_parallel, report_progress)[0]
    else:
        for group, (group_results, _) in zip(groups, map_parallel(predict_group, jobs), strict=True):
            results |= group_results
            for _name in group:
                report_progress()
    ordered = [(name, results[name]) for name in site.meters if name in requested]
    predictions = {name: result for name, result in ordered if isinstance(result, Prediction)}
    return predictions, {name: result for name, result in ordered if isinstance(result, MeterFailure)}


def predict_meter(
    site: Site,
    settings: Settings,
    meter: str,
    progress: Callable[[float], Any] | None = None,
    peer_predictions: Mapping[str, Prediction] | None = None,
) -> Prediction:
    """Return the result of `predict_meters` for one `meter`, or raise its failure as a `MeterwatchError`."""
    predictions, failures = predict_meters(site, settings, [meter], progress, peer_predictions)
    if failure := failures.get(meter):
        raise failure.error or MeterwatchError(failure.message)
    return predictions[meter]


def _group_meters(site: Site, settings: Settings, periods: Periods) -> tuple[list[list[str]], dict[str, MeterFailure]]:
    """Return the peer groups, and a failure for each meter with insufficient history."""
    groups, shortfalls, size = defaultdict(list), {}, MAX_PEER_GROUP_SIZE
    for name, meter in sorted(site.meters.items()):
        if message := describe_shortfall(meter, site.timezone, settings, periods.get(name)):
            shortfalls[name] = MeterFailure(message, is_insufficient_history=True)
        else:
            groups[meter.interval, periods[name][1], meter.role in OUTPUT_ROLES].append(name)
    chunks = [names[start : start + size] for names in groups.values() for start in range(0, len(names), size)]
    return chunks, shortfalls
