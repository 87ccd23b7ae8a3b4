"""Prediction intervals for a table, whose rows need not form a regular time series."""

import numpy as np
import pandas as pd

_MAX_BIN_COUNT = 8
_MIN_BIN_ROWS = 100


def compute_binned_band(predicted: pd.Series, calibration: pd.DataFrame, can_be_negative: bool) -> pd.DataFrame:
    """Return `lower` and `upper` from the 2.5% and 97.5% residual quantiles of `calibration`.

    Residuals are binned by their prediction, since their variance grows with it. Above the last bin, the band grows in
    proportion to `predicted`, unless the predictions are nearly constant or centred on zero.
    """
    bin_count = min(max(len(calibration) // _MIN_BIN_ROWS, 1), _MAX_BIN_COUNT)
    bins = (calibration["predicted"].rank(method="first") - 1) * bin_count // len(calibration)
    centers = calibration["predicted"].groupby(bins).mean()
    residuals = (calibration["observed"] - calibration["predicted"]).groupby(bins)
    growth = np.maximum(predicted / centers.max(), 1) if centers.max() > 2 * abs(centers.min()) else 1
    below, above = (np.interp(predicted, centers, residuals.quantile(level)) * growth for level in (0.025, 0.975))
    lower = (predicted + np.minimum(below, 0)).clip(lower=None if can_be_negative else predicted.clip(upper=0))
    return pd.DataFrame({"lower": lower, "upper": predicted + np.maximum(above, 0)})
