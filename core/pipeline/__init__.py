"""The pipeline from a site to its predictions and incidents. Commands, the daily run and the pages all call it."""

from collections.abc import Callable

from ..detection.incidents import sort_and_price
from ..domain.site import Site
from ..models.profile import predict_profiles
from ..result import Result
from .cache import CachedPredictions, MemoryCache, PipelineCache
from .detections import update_detections
from .digests import compute_input_digests
from .predictions import update_predictions

_PREDICTION_FRACTION = 0.7
"""Of the progress."""


def run_pipeline(
    site: Site, progress: Callable[[float], object] | None = None, cache: PipelineCache | None = None
) -> Result:
    """Train each meter's model with its own settings, then evaluate later readings as if they arrived day by day.

    A meter that is too new for a model gets a profile instead. One that fails is listed in `Result.failures`, and does
    not affect the others. `progress` receives the fraction done. With the `cache` of an earlier run, only what has
    changed is computed, and the result is the same.
    """
    cache, report = cache or MemoryCache(), progress or (lambda _: None)
    input_digests = compute_input_digests(site)
    digests, failures = update_predictions(site, input_digests, cache, lambda done: report(_PREDICTION_FRACTION * done))
    profiles = predict_profiles(site, site.meters)
    predictions = CachedPredictions(cache, digests, profiles)
    detections, detection_failures = update_detections(
        site, input_digests, predictions, lambda done: report(1 - (1 - _PREDICTION_FRACTION) * (1 - done))
    )
    failures = {name: failure for name, failure in failures.items() if name not in profiles} | detection_failures
    return Result(
        site,
        predictions.select_meters(detections),
        sort_and_price((incident for incidents, _ in detections.values() for incident in incidents), site),
        failures,
        {name: daily_sums for name, (_, daily_sums) in detections.items()},
    )
