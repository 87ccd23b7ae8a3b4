"""Every choice for a table either changes the prediction, or is reported as inactive and changes nothing."""

from dataclasses import replace

import pytest

from core.domain.regressors import REGRESSORS
from core.domain.settings import Forest, Windows
from core.evaluation.metrics import compute_metrics
from core.evaluation.stages import score_table_stages
from core.evaluation.table_study import TableStudy
from core.features.dataset import TableSettings
from core.features.dataset_features import find_inactive_table_features
from core.io.calendars.build import parse_day_ranges
from tests.support.datasets import make_dataset, simulate_ridership

DATASET = make_dataset(simulate_ridership(4).assign(constant=1, label="same").query("time < '2025-02-01'"))
BASE = TableSettings(frozenset({"time_of_day", "stop"}), forest=Forest(trees=3))


def predict_last_week(settings):
    study = TableStudy(DATASET, settings)
    return study.predict_holdout(study.holdout_start, DATASET.end)["predicted"].to_numpy()


@pytest.mark.parametrize("model", REGRESSORS)
def test_exactly_the_inactive_features_change_nothing(model):
    base = replace(BASE, model=model)
    expected = pytest.approx(predict_last_week(base), rel=1e-6)
    unchanged = [
        name
        for name in DATASET.available_features
        if name not in {*base.features, "time"}
        and predict_last_week(replace(base, features=base.features | {name})) == expected
    ]
    assert unchanged == find_inactive_table_features(DATASET, base) == ["constant", "label", "month", "holiday"]


@pytest.mark.parametrize("input_hours", [0, 168])
@pytest.mark.parametrize("features", [BASE.features, BASE.features | {"closed_day"}])
def test_exactly_the_inactive_windows_and_holidays_change_nothing(input_hours, features):
    base = replace(BASE, features=features, windows=Windows(input_hours))
    changes = {
        "holidays": {"closed": tuple(parse_day_ranges(["2025-01-28"], "closed"))},
        "input_hours": {"windows": Windows(72)},
        "gap_hours": {"windows": Windows(input_hours, gap_hours=96)},
        "output_hours": {"windows": Windows(input_hours, output_hours=72)},
    }
    expected = pytest.approx(predict_last_week(base), rel=1e-6)
    unchanged = {name for name, change in changes.items() if predict_last_week(replace(base, **change)) == expected}
    assert unchanged == set(TableStudy(DATASET, base).inactive_choices)


def test_stages_credit_past_readings_with_what_the_features_cannot_explain():
    settings = replace(BASE, features=frozenset({"time_of_day"}), windows=Windows(168))
    evaluation = (study := TableStudy(DATASET, settings)).build_evaluation_set()
    stages = score_table_stages(study, evaluation)
    assert stages["gain"].iloc[1] < 0.2 < 0.5 < stages["gain"].iloc[2]
    assert (
        stages["cv_rmse"].iloc[-1]
        == compute_metrics(evaluation.rows["observed"], evaluation.rows["predicted"])["cv_rmse"]
    )
