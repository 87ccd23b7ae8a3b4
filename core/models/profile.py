"""A provisional prediction for a meter with too few readings to train on: the median of its earlier like days."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

import numpy as np

from ..domain.settings import Settings, Windows
from ..domain.site import Site
from ..features.history import History
from ..features.rolling import compute_quantile, fill_nan, get_past_days, match_past_days, smooth_slots
from ..features.training_period import MIN_HISTORY_DAYS, get_date_range, get_training_periods
from .prediction import Prediction, build_unadjusted_prediction

WARM_UP_DAYS = 7
PROFILE_DAYS = 21
MAX_PROFILE_DAYS = MIN_HISTORY_DAYS + 7
"""A stored site trains for this long before it evaluates a day."""


def predict_profiles(site: Site, meters: Iterable[str]) -> dict[str, Prediction]:
    """Return a prediction for each of `meters` that is past its first week, but too new for a trained model."""
    predictions = {}
    for name in meters:
        if not len(site.meters[name].readings):
            continue
        first, last = get_date_range(site.meters[name], site.timezone)
        day_count = (last - first).days + 1
        if WARM_UP_DAYS < day_count <= MAX_PROFILE_DAYS and site.meters[name].readings.notna().any():
            if day_count >= MIN_HISTORY_DAYS and get_training_periods(site, site.get_settings(name))[name][1] < last:
                continue
            period = first, first + timedelta(WARM_UP_DAYS - 1)
            history = History.from_site(site, Settings(windows=Windows(gap_hours=0)), name, period)
            predictions[name] = replace(_predict_profile(history), is_profile=True)
    return predictions


def _predict_profile(history: History) -> Prediction:
    """Predict the first week from all of it, and each later day from the `PROFILE_DAYS` before it."""
    day_counts, is_open = np.maximum(np.arange(history.day_count), WARM_UP_DAYS), history.day_type != "closed"
    any_days = get_past_days(np.where(history.is_confirmed_fault, np.nan, history.load), day_counts, PROFILE_DAYS)
    like_days = np.where(match_past_days(is_open, day_counts, PROFILE_DAYS)[..., None], any_days, np.nan)
    # One weekend left on can be half of the closed days so far, so they get a lower quantile than the median.
    predicted = np.where(is_open[:, None], *(compute_quantile(like_days, level, 1) for level in (1 / 2, 1 / 4)))
    predicted = np.where(np.isnan(predicted), fill_nan(compute_quantile(any_days, 0.5, 1)), predicted)
    errors = np.abs(like_days - predicted[:, None])
    deviations = np.where(
        is_open[:, None], 1.5 * compute_quantile(errors, 1 / 2, 1), 4 * compute_quantile(errors, 1 / 4, 1)
    )
    scale = fill_nan(smooth_slots(deviations, history.grid.slots_per_day // 8)) + 0.03 * history.mean_load
    return build_unadjusted_prediction(history, predicted, 2 * scale)
