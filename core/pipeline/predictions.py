"""Bring the cached predictions up to date, from the first day on which each meter's inputs differ."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from itertools import count, starmap
from typing import Any

import numpy as np

from ..arrays import count_common_prefix
from ..domain.settings import Settings
from ..domain.site import Site
from ..domain.time import get_local_midnight
from ..features.training_period import describe_shortfall, get_training_periods
from ..models.group import MeterFailure, Periods, predict_group, uses_peers
from ..models.predict import MIN_PARALLEL_GROUPS, list_peer_groups
from ..models.prediction import Prediction
from ..models.resumption import State
from ..parallel import is_on_cluster, map_parallel
from .cache import PipelineCache
from .digests import compute_digest, compute_input_digests
from .jobs import LazyJobs

OVERLAP_DAYS = 3
"""The last stored days are predicted again, so that the usual late readings need no second pass."""


@dataclass(frozen=True)
class _Group:
    settings: Settings
    periods: Periods
    """Of the meters to predict and their peers."""
    outdated_meters: list[str]


def update_predictions(
    site: Site, input_digests: Mapping[str, str], cache: PipelineCache, progress: Callable[[float], object]
) -> tuple[dict[str, str], dict[str, MeterFailure]]:
    """Return the digest of each meter's prediction in `cache`, and the failure of each other meter."""
    groups, digests, failures = _list_outdated_groups(site, input_digests, cache)
    counter, meter_count = count(1), sum(len(group.periods) for group in groups)

    def report_progress() -> None:
        progress(min(next(counter) / meter_count, 1))

    def build_job(group: _Group) -> tuple[Any, ...]:
        checksums = {name: cache.read_prediction_key(name)[1] for name in group.outdated_meters}
        states = cache.read_model_states(group.settings, group.periods)
        return site.select_meters(*group.periods), group, checksums, states

    jobs, has_group_jobs = LazyJobs(build_job, groups), len(groups) >= MIN_PARALLEL_GROUPS or is_on_cluster()
    if has_group_jobs:
        outputs = map_parallel(_predict_changed_rows, jobs)
    else:
        outputs = starmap(partial(_predict_changed_rows, map_jobs=map_parallel, report_progress=report_progress), jobs)
    for group, (results, states) in zip(groups, outputs, strict=True):
        cache.write_model_states(group.settings, states)
        for name, result in results.items():
            if isinstance(result, MeterFailure):
                failures[name] = result
            else:
                cache.write_prediction(digests[name], result)
        for _ in group.periods if has_group_jobs else ():
            report_progress()
    return (
        {name: digests[name] for name in site.meters if name not in failures},
        {name: failures[name] for name in site.meters if name in failures},
    )


def read_cached_predictions(site: Site, meters: Collection[str], cache: PipelineCache) -> dict[str, Prediction]:
    """Return the predictions of those of `meters` that are up to date in `cache`. A run may be writing to it."""
    predictions = {}
    with suppress(OSError):
        digests = _list_outdated_groups(site, compute_input_digests(site), cache)[1] if meters else {}
        for name in digests.keys() & meters:
            with suppress(OSError):
                predictions[name] = cache.read_prediction(name, digests[name])
    return predictions


def _list_outdated_groups(
    site: Site, input_digests: Mapping[str, str], cache: PipelineCache
) -> tuple[list[_Group], dict[str, str], dict[str, MeterFailure]]:
    """Return the groups to predict, each meter's digest, and the failures of the meters with too little history."""
    meters_by_settings = defaultdict(set)
    for name in site.meters:
        meters_by_settings[site.get_settings(name)].add(name)
    groups, digests, failures = [], dict[str, str](), {}
    for settings, names in meters_by_settings.items():
        periods = get_training_periods(site, settings)
        for members in list_peer_groups(site, settings):
            inputs = {name: f"{input_digests[name]} {periods[name]}" for name in members}
            shared = compute_digest(settings, *inputs.values() if uses_peers(settings) else ())
            requested = [name for name in members if name in names]
            digests |= {name: compute_digest(shared, inputs[name]) for name in requested}
            if outdated := [name for name in requested if cache.read_prediction_key(name)[0] != digests[name]]:
                predicted = members if uses_peers(settings) else outdated
                groups.append(_Group(settings, {name: periods[name] for name in predicted}, outdated))
        for name in names - digests.keys():
            message = describe_shortfall(site.meters[name], site.timezone, settings, periods.get(name))
            failures[name] = MeterFailure(str(message), is_insufficient_history=True)
    return groups, digests, failures


def _predict_changed_rows(
    site: Site,
    group: _Group,
    stored_checksums: Mapping[str, np.ndarray],
    states: Mapping[str, State] | None,
    map_jobs: Callable[..., Iterator[Any]] = starmap,
    report_progress: Callable[[], object] = lambda: None,
) -> tuple[dict[str, Prediction | MeterFailure], dict[str, State]]:
    """Return each prediction from its first day that differs from `stored_checksums`, and the changed states."""
    first_dates, changed_states = {name: group.periods[name][0] for name in stored_checksums}, dict[str, State]()
    end_dates = [first_dates[name] + timedelta(len(each)) for name, each in stored_checksums.items()]
    since = max(end_dates) - timedelta(OVERLAP_DAYS) if all(map(len, stored_checksums.values())) else date.min
    while True:
        arguments = site, group.periods, group.settings, group.outdated_meters, states
        results, new_states = predict_group(*arguments, since, None, map_jobs, report_progress)
        changed_states |= new_states
        tails, changed_dates = {}, []
        for name, result in results.items():
            if isinstance(result, Prediction):
                day_count = count_common_prefix(stored_checksums[name], result.input_checksums)
                changed_date = first_dates[name] + timedelta(day_count)
                row = result.frame.index.searchsorted(get_local_midnight(changed_date, site.timezone))
                tails[name] = replace(result, frame=result.frame.iloc[row:]) if row else result
                changed_dates += [changed_date] * (day_count < len(result.input_checksums))
        if min(changed_dates, default=since) >= since:
            return results | tails, changed_states
        since, states = min(changed_dates), {**(states or {}), **changed_states}
