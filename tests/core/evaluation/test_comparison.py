from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.domain.calendar import Calendar, WeeklyHours
from core.domain.settings import Descent, Forest, Settings, Windows
from core.evaluation.bootstrap import BootstrapScores
from core.evaluation.comparison import (
    Comparison,
    describe_comparison,
    find_latest_start,
    make_forward_splits,
    summarize_comparison,
)
from core.evaluation.meter_study import MeterStudy
from core.evaluation.runs import Run, append_run
from core.evaluation.sweeps import SWEEPS, sweep_features
from core.evaluation.table_study import TableStudy
from core.features.dataset import Dataset, TableSettings
from core.io.calendars.build import parse_day_ranges
from core.io.readers.tabular.table_detection import load_table
from core.service.demo import RIDERSHIP_PATH
from tests.support.buildings import make_site, simulate_building
from tests.support.datasets import make_dataset, simulate_ridership

BASE = TableSettings(frozenset({"time_of_day", "closed_day", "stop"}), forest=Forest(trees=4))
SITE = make_site(simulate_building(until="2024-05-19"))  # 20 weeks


def make_study(weeks=8, rain_effect=0):
    return TableStudy(make_dataset(simulate_ridership(weeks, rain_effect=rain_effect)), BASE)


def make_feature_runs(*features, base=BASE):
    return [Run("base", base), *(Run(name, replace(base, features=base.features | {name})) for name in features)]


def compare_runs(study, runs):
    comparison = Comparison(study)
    comparison.evaluate_runs(runs)
    return comparison.build_report(runs)


def get_rmse_verdicts(report):
    return report[report["metric"] == "rmse"].set_index("run")["verdict"].to_dict()


def test_informative_feature_is_better_and_noise_is_not():
    report = compare_runs(make_study(20, rain_effect=10), make_feature_runs("rain", "noise"))
    assert get_rmse_verdicts(report)["rain"] == "better"
    assert get_rmse_verdicts(report)["noise"] != "better"
    assert describe_comparison(report, "rmse").startswith('By RMSE, "rain" is better than "base".')
    assert report["value"].between(report["low"], report["high"], "neither").all()
    assert (report["seed_min"] < report["seed_max"]).all()


def test_false_positive_rate_is_low_with_six_heteroscedastic_weeks():
    rng, weeks, verdicts = np.random.default_rng(0), np.repeat(np.arange(6), 20), Counter()
    for _ in range(60):
        observed = rng.normal(100, 10, len(weeks))
        errors = rng.normal(size=(2, len(weeks))) * rng.lognormal(0, 0.5, (2, 6))[:, weeks]
        first, second = (BootstrapScores.from_predictions(observed, [observed + error], weeks) for error in errors)
        verdicts[second.classify_difference(first, "rmse")] += 1
    assert verdicts["better"] <= 3
    assert verdicts["worse"] <= 3


@pytest.mark.parametrize("weeks", [2, 6])
def test_fewer_than_six_holdout_weeks_give_no_verdict(weeks):
    report = compare_runs(make_study(weeks, rain_effect=30), make_feature_runs("rain"))
    assert get_rmse_verdicts(report)["rain"] == "too little data"


def test_splits_are_contiguous_whole_weeks_up_to_the_end():
    splits = make_forward_splits(MeterStudy(SITE, "School"))
    assert [(end - start).days for start, end in splits] == [21, 28, 21]
    assert [end for _, end in splits[:-1]] == [start for start, _ in splits[1:]]
    assert splits[-1][1] == pd.Timestamp("2024-05-20")


def test_meter_runs_share_splits_regardless_of_learn_until():
    study = MeterStudy(SITE, "School", Settings(forest=Forest(trees=4)))
    (ablation,) = (run for run in sweep_features(study) if run.name == "Without temperature")
    late = Run("late", replace(study.settings, learn_until=date(2024, 5, 14)))
    report = compare_runs(study, [Run("all", study.settings), ablation, late])
    assert get_rmse_verdicts(report)["Without temperature"] == "worse"
    assert set(report.query("run == 'late'")["change"]) == {0}


def test_interrupted_comparison_resumes_and_failed_run_is_isolated():
    comparison = Comparison(make_study())
    runs = [Run("diverges", replace(BASE, model="linear", descent=Descent(5))), Run("base", BASE)]

    def interrupt(fraction_done, _):
        if fraction_done > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        comparison.evaluate_runs(runs, interrupt)
    cached = dict(comparison.split_results)
    assert 0 < len(cached) < 9
    assert comparison.list_pending_runs(runs) == runs[1:]
    comparison.evaluate_runs(runs)
    assert len(comparison.split_results) == 9
    assert all(comparison.split_results[key] is result for key, result in cached.items())
    assert "cost rose" in comparison.failures[runs[0]]
    assert set(comparison.build_report(runs)["run"]) == {"base"}


def test_sweeps_start_from_current_settings_and_gap_sweep_drops_peers():
    study = MeterStudy(SITE, "School")
    references = {name: sweep.make_runs(study)[0].settings for name, sweep in SWEEPS.items()}
    assert [name for name, settings in references.items() if settings != study.settings] == ["Gap"]
    assert {"other_meters" in run.settings.features for run in SWEEPS["Gap"].make_runs(study)} == {False}
    assert {run.selected_settings.features for run in SWEEPS["Gap"].make_runs(study)} == {study.settings.features}


def test_sweeps_without_effect_are_disabled():
    def list_disabled(study):
        return [name for name, sweep in SWEEPS.items() if sweep.get_disabled_reason(study)]

    linear = make_study().with_settings(replace(BASE, model="linear"))
    assert list_disabled(linear) == ["Gap", "Output window", "Number of trees"]
    assert list_disabled(MeterStudy(SITE, "School")) == []


def test_late_learn_from_moves_the_splits_for_every_run():
    early = Run("early", Settings(forest=Forest(trees=2)))
    runs = [early, Run("late", replace(early.settings, learn_from=date(2024, 3, 11)))]
    report = compare_runs(MeterStudy(SITE, "School", find_latest_start(runs).settings), runs)
    assert set(report["run"]) == {"early", "late"}
    assert set(report["held_out_from"]) == {"2024-05-06"}


@pytest.mark.parametrize(
    ("changes", "change", "verdict", "expected"),
    [
        ({"windows": Windows(gap_hours=168)}, 1.6, "worse", "A week's gap adds about 16% to the error."),
        ({"windows": Windows(336)}, -0.3, "better", "An input window of 2 weeks takes about 3% off the error."),
        (
            {"features": Settings().features | {"month"}},
            0.2,
            "no clear difference",
            "Adding month makes no clear difference.",
        ),
        ({"windows": Windows(0, 0)}, 0.05, "worse", '"other" adds under 1% to the error.'),
        ({"model": "linear"}, 5, "too little data", ""),
    ],
)
def test_summary_names_the_change_and_its_size(changes, change, verdict, expected):
    runs = [Run("base", Settings()), Run("other", Settings(**changes))]
    rows = [("base", "rmse", 10, 0, "reference"), ("other", "rmse", 10 + change, change, verdict)]
    report = pd.DataFrame(rows, columns=["run", "metric", "value", "change", "verdict"])
    assert summarize_comparison(report, "rmse", runs) == expected


def test_run_calendar_replaces_the_meters():
    study = MeterStudy(SITE, "School", Settings(features={"time_of_day", "closed_day"}, forest=Forest(trees=4)))
    wrong = Calendar(opening_hours=WeeklyHours(weekdays=(0, 1, 2)))
    report = compare_runs(study, [Run("configured", study.settings), Run("wrong", study.settings, wrong)])
    assert get_rmse_verdicts(report)["wrong"] == "worse"


def test_appended_runs_get_unique_names():
    runs = []
    for name in ("a", " a ", ""):
        runs = append_run(runs, Run(name, BASE))
    assert [run.name for run in runs] == ["a", "a (2)", "Run 3"]


def test_default_run_name_lists_its_changes():
    reference = Run("first", Settings(), Calendar())
    settings = Settings(features=reference.settings.features - {"half_day"}, windows=Windows(gap_hours=168))
    run = append_run([reference], Run("", settings, Calendar(country="NO")))[-1]
    assert run.name == "Gap hours: 168, without half_day, other holidays"


def test_report_records_reference_period_and_settings():
    row = compare_runs(make_study(4), make_feature_runs("rain")).iloc[-1]
    assert [row["run"], row["compared_with"], row["differs_by"]] == ["rain", "base", "with rain"]
    assert [row["held_out_from"], row["held_out_until"]] == ["2025-01-13", "2025-02-02"]
    assert "trees: 4" in row["settings"]
    assert "iterations" not in row["settings"]


def test_tutorial_verdicts():
    closed = tuple(parse_day_ranges(["2026-05-25"], "closed"))
    base = TableSettings(frozenset({"station", "time_of_day", "day_of_week", "closed_day"}), closed=closed)
    study = TableStudy(Dataset.from_table(load_table(RIDERSHIP_PATH), "entries", "time", "station"), base)
    report = compare_runs(study, make_feature_runs("wind_km_h", "rain", base=base))
    assert describe_comparison(report, "rmse") == 'By RMSE, there is no clear difference from "base".'
    assert describe_comparison(report, "mae") == (
        'By MAE, "rain" is better than "base". There is no clear difference for "wind_km_h".'
    )
