"""A regressor needs only its module and its registry entry to work in every study."""

import sys
from types import SimpleNamespace

import pytest
from sklearn.neighbors import KNeighborsRegressor

from core.domain.regressors import REGRESSORS, RegressorSpec
from core.domain.settings import Settings
from core.evaluation.comparison import Comparison
from core.evaluation.forecast import calibrate_forecast
from core.evaluation.meter_study import MeterStudy
from core.evaluation.runs import Run
from core.evaluation.table_report import build_table_report
from core.evaluation.table_study import TableStudy
from core.features.dataset import TableSettings
from tests.support.buildings import make_site, simulate_building
from tests.support.datasets import make_dataset, simulate_ridership


@pytest.fixture(autouse=True)
def _register_regressor(monkeypatch):
    module = SimpleNamespace(make_estimator=lambda options: KNeighborsRegressor())
    monkeypatch.setitem(sys.modules, "core.models.regressors.knn", module)
    monkeypatch.setitem(REGRESSORS, "knn", RegressorSpec("Nearest neighbours"))


def make_table_study():
    settings = TableSettings(frozenset({"time_of_day", "closed_day", "stop"}), model="knn")
    return TableStudy(make_dataset(simulate_ridership()), settings)


def make_meter_study():
    settings = Settings(model="knn", features={"time_of_day", "closed_day"})
    return MeterStudy(make_site(simulate_building(until="2024-04-28")), "School", settings)


def test_table_report():
    report = build_table_report(make_table_study())
    assert report["r2_held_out"] > 0.9
    assert "coefficients" not in report


@pytest.mark.parametrize("make_study", [make_table_study, make_meter_study])
def test_diagnostics_comparison_and_forecast(make_study):
    study = make_study()
    assert study.compute_importance()["mean"].min() > 0.3

    comparison, runs = Comparison(study), [Run("knn", study.settings)]
    comparison.evaluate_runs(runs)
    row = comparison.build_report(runs).set_index("metric").loc["r2"]
    assert row["value"] > 0.9
    assert "trees" not in row["settings"]
    assert calibrate_forecast(study.forecast_days(2)).backtest_scores["coverage"].min() > 0.7
