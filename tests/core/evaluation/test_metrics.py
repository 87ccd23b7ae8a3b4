import numpy as np
import pandas as pd
import pytest

from core.evaluation.metrics import compute_metrics, predict_seasonal_naive


def test_metrics_skip_missing_pairs_and_percentages_skip_zero_readings():
    assert compute_metrics([0, 10, 20, np.nan], [1, 11, 16, 3]) == pytest.approx(
        {"rmse": 6**0.5, "cv_rmse": 6**0.5 / 10, "mae": 2, "mape": 0.15, "median_ape": 0.15, "r2": 0.91}
    )


def test_seasonal_naive_keeps_the_wall_clock_hour_across_a_clock_change():
    local_index = pd.date_range("2024-10-14", "2024-11-04", freq="h", tz="Europe/Oslo")
    hours = pd.Series(local_index.hour, local_index.tz_convert("UTC"), dtype=float)
    baseline = predict_seasonal_naive(hours, "Europe/Oslo")
    assert baseline[:168].isna().all()
    assert baseline[168:].equals(hours[168:])
