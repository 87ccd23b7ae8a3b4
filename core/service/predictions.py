"""Predictions, cached by the content of the site and the settings."""

from collections.abc import Collection
from pathlib import Path

from ..domain.settings import Settings
from ..domain.site import Site
from ..errors import MeterwatchError, require
from ..models.predict import MeterFailure, list_peer_groups, predict_meters
from ..models.prediction import Prediction
from ..models.profile import predict_profiles
from ..pipeline.predictions import read_cached_predictions
from ..storage.evaluation_cache import EvaluationCache
from .cache import Progress, SharedCache, compute_model_key

_CACHE = SharedCache(12)
"""For each model key, each meter's prediction or failure."""


def predict_cached(
    site: Site, meters: Collection[str], settings: Settings | None, cache_directory: Path, progress: Progress | None
) -> dict[str, Prediction]:
    """Predict `meters` with `settings`, or each with its own. Omit those that fail, and raise if all do.

    A prediction that an evaluation left in `cache_directory` is read instead, if its inputs are the same.
    """
    for name in meters:
        require(name in site.meters, "meter", f"a meter of {site.name}", name)
    results: dict[str, Prediction | MeterFailure] = {}
    for group_settings in dict.fromkeys(settings or site.get_settings(name) for name in meters):
        names = {name for name in meters if (settings or site.get_settings(name)) == group_settings}
        with _CACHE.lock_entry(compute_model_key(site, group_settings), progress) as (cached, report_progress):
            if missing := names - cached.keys():
                if group_settings.preset == "recommended" and "other_meters" in group_settings.features:
                    # Their peers are fitted anyway, so caching those makes the next request instant.
                    missing = missing.union(*filter(missing.intersection, list_peer_groups(site, group_settings)))
                evaluated = [name for name in missing if site.get_settings(name) == group_settings]
                cached |= read_cached_predictions(site, evaluated, EvaluationCache(cache_directory, site))
            if not names <= cached.keys():
                report_progress(0)
                predictions, failures = predict_meters(site, group_settings, missing - cached.keys(), report_progress)
                cached |= predictions | failures
            results |= {name: cached[name] for name in names}
    if settings is None:  # as in an evaluation, a meter that is too new for a model gets a profile
        results |= predict_profiles(site, meters)
    messages = [result.message for name in meters if isinstance(result := results[name], MeterFailure)]
    if messages and len(messages) == len(meters):
        raise MeterwatchError(messages[0])
    return {name: result for name in meters if isinstance(result := results[name], Prediction)}
