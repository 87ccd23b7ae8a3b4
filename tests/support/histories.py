"""Inputs and slow reference calculations for the unit tests of features and models."""

import numpy as np

from core.features.history import History
from core.features.training_period import get_training_periods
from tests.support.buildings import SETTINGS, make_site


def make_history(meter, settings=SETTINGS, **site_fields):
    site = make_site(meter, **site_fields)
    return History.from_site(site, settings, meter.name, get_training_periods(site, settings)[meter.name])


def average_days(matrix, days, half_life_days, prior_weight=0):
    """Return each slot's exponentially weighted mean over `days`, one day at a time."""
    sums, weights = np.zeros(matrix.shape[1]), np.full(matrix.shape[1], float(prior_weight))
    for age, day in enumerate(sorted(days, reverse=True)):
        is_present = ~np.isnan(matrix[day])
        sums[is_present] += 0.5 ** (age / half_life_days) * matrix[day, is_present]
        weights[is_present] += 0.5 ** (age / half_life_days)
    return sums / np.where(weights > 0, weights, np.nan)
