import numpy as np
import pandas as pd
import pytest

from core.domain.settings import Forest, Settings
from core.evaluation import diagnostics
from core.evaluation.diagnostics import EvaluationSet
from core.evaluation.meter_study import MeterStudy
from core.evaluation.table_report import build_table_report
from core.evaluation.table_study import TableStudy
from core.features.dataset import TableSettings
from tests.support.buildings import make_site, simulate_building
from tests.support.datasets import make_dataset, simulate_ridership

TIMES = pd.date_range("2025-01-01", "2025-04-01", freq="h", inclusive="left")
NOISE = np.random.default_rng(0).normal(size=len(TIMES))


def make_evaluation_set(residuals):
    columns = {"time": TIMES, "series": "", "observed": 100.0, "predicted": 100 - residuals}
    return EvaluationSet(pd.DataFrame(columns).eval("lower = predicted - 2 \n upper = predicted + 2"))


def test_normality_is_accepted_for_gaussian_residuals_and_rejected_for_heavy_tails():
    assert diagnostics.check_normality(make_evaluation_set(NOISE))[1] > 0.05
    assert "big misses are more common" in diagnostics.check_normality(make_evaluation_set(NOISE**3))[2]


def test_normal_quantiles_match_gaussian_residuals_and_include_the_maximum():
    points = diagnostics.compute_normal_quantiles(pd.Series(3 * NOISE + 1))
    assert (points["residual"] - points["normal"]).abs().median() < 0.3
    assert points["residual"].max() == 3 * NOISE.max() + 1


def test_hourly_bias_shows_by_time_of_day_and_at_a_lag_of_one_day():
    biased = make_evaluation_set(NOISE + 20 * (TIMES.hour == 7))
    assert diagnostics.summarize_residuals(biased, "time of day")["mean"].idxmax() == 7
    with_gaps = EvaluationSet(biased.rows.sample(frac=0.8, random_state=0))
    assert diagnostics.compute_autocorrelation(with_gaps)[[12.0, 24.0]].tolist() == pytest.approx([0, 0.94], abs=0.08)


def test_constant_error_is_the_bias_of_readings_and_of_monthly_totals():
    errors = diagnostics.summarize_errors(make_evaluation_set(np.full(len(TIMES), 7.0)))
    assert errors.to_numpy().ravel() == pytest.approx([0.07] * 4, abs=1e-3)


def test_cv_rmse_equals_the_table_report_when_rows_share_their_time():
    study = TableStudy(make_dataset(simulate_ridership(4), series=None), TableSettings(frozenset({"time_of_day"})))
    errors = diagnostics.summarize_errors(study.build_evaluation_set())
    assert errors.loc["Each reading", "cv_rmse"] == build_table_report(study)["held_out"]["cv_rmse"]


def test_table_importance_separates_signal_from_noise():
    settings = TableSettings(frozenset({"time_of_day", "closed_day", "stop", "rain", "noise"}))
    importance = TableStudy(make_dataset(simulate_ridership(12, rain_effect=15)), settings).compute_importance()["mean"]
    assert importance["rain"] > 0.3
    assert abs(importance["noise"]) < 0.1


@pytest.mark.parametrize("preset", ["recommended", "classic"])
def test_meter_importance_separates_signal_from_a_constant_feature(preset):
    settings = Settings(preset, features={"time_of_day", "closed_day", "half_day", "temperature"}, forest=Forest(8))
    importance = MeterStudy(make_site(simulate_building()), "School", settings).compute_importance()["mean"]
    assert min(importance["Closed day"], importance["Temperature"]) > 0.2
    assert "Half day" not in importance
