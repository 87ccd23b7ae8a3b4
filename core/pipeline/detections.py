"""Bring the cached incidents up to date, on the meters whose inputs have changed."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from ..detection.checkpoint import DetectionState
from ..detection.incidents import detect_meter_incidents, find_last_timestamp, list_related_meters, list_sub_meters
from ..domain.incident import Incident
from ..domain.site import Site
from ..models.daily_sums import DailySums, compute_daily_sums
from ..models.group import MeterFailure
from ..models.prediction import Prediction
from ..parallel import map_parallel
from .cache import CachedPredictions, CacheError, Detection
from .digests import compute_digest
from .jobs import LazyJobs


def update_detections(
    site: Site, input_digests: Mapping[str, str], predictions: CachedPredictions, progress: Callable[[float], object]
) -> tuple[dict[str, tuple[tuple[Incident, ...], DailySums]], dict[str, MeterFailure]]:
    """Return the incidents and the daily sums of each meter in `predictions`, or else its failure."""
    if not predictions:
        return {}, {}
    cache, last_timestamp = predictions.cache, find_last_timestamp(site)
    sub_meters = list_sub_meters(site, predictions.digests.keys() - predictions.profiles.keys())
    related = {name: list_related_meters(site, name, sub_meters) for name in predictions}

    def compute_meter_digest(name: str) -> str:
        inputs = [(input_digests[each], predictions.digests.get(each)) for each in related[name]]
        return compute_digest(last_timestamp.value, name in predictions.profiles, sub_meters.get(name), inputs)

    def build_job(name: str) -> tuple[Any, ...]:
        subs, state = [predictions[each] for each in sub_meters.get(name, ())], cache.read_detection(name).state
        return site.select_meters(*related[name]), predictions[name], subs, last_timestamp, state, digests[name]

    digests = {name: compute_meter_digest(name) for name in predictions}
    outdated = [name for name in predictions if cache.read_detection_digest(name) != digests[name]]
    results, failures = {}, {}
    for index, output in enumerate(map_parallel(_detect_meter, LazyJobs(build_job, outdated))):
        name = outdated[index]
        if isinstance(output, Exception):
            failures[name] = MeterFailure(f"Detection failed for {name}: {output!r}.")
        else:
            cache.write_detection(name, output)
            results[name] = output.state.incidents, output.daily_sums
        progress((index + 1) / len(outdated))
    for name in digests.keys() - set(outdated):
        if (detection := cache.read_detection(name)).digest != digests[name]:
            raise CacheError(f"The cached detection of {name} changed during the run.")
        results[name] = detection.state.incidents, detection.daily_sums
    return {name: results[name] for name in predictions if name in results}, failures


def _detect_meter(
    site: Site,
    prediction: Prediction,
    sub_meters: list[Prediction],
    last_timestamp: pd.Timestamp,
    state: DetectionState,
    digest: str,
) -> Detection | Exception:
    result = detect_meter_incidents(site, prediction, sub_meters, site.sensitivity, last_timestamp, state)
    if isinstance(result, Exception):
        return result
    return Detection(digest, result, compute_daily_sums(prediction, site.timezone))
