import numpy as np
import pandas as pd
import pytest

from core.domain.settings import Windows
from core.errors import MeterwatchError
from core.evaluation.metrics import compute_metrics
from core.evaluation.table_report import build_table_report
from core.evaluation.table_study import TableStudy
from core.features.dataset import Dataset, TableSettings, infer_time_column
from core.features.dataset_features import build_dataset_features
from core.io.calendars.build import parse_day_ranges
from core.io.files import Upload
from core.io.readers.tabular.table_detection import load_table
from tests.support.datasets import make_dataset, simulate_ridership

PUBLISHED_R2 = {
    "day_week": 0.09159,
    "weekday": 0.10385,
    "weekday holiday": 0.10913,
    "weekday rain": 0.10389,
    "weekday fog": 0.10418,
    "weekday precipi pressurei tempi wspdi": 0.10626,
    "weekday meanprecipi meanpressurei meantempi meanwspdi": 0.11274,
    "weekday conds": 0.11058,
    "weekday station": 0.43015,
    "weekday UNIT": 0.48137,
    "weekday precipi pressurei tempi wspdi holiday UNIT": 0.48855,
    "weekday meanprecipi meanpressurei meantempi meanwspdi holiday UNIT": 0.48674,
}
TWO_WEEKS = simulate_ridership(2)


def make_settings(features, closed="", **fields):
    return TableSettings(frozenset(features.split()), closed=tuple(parse_day_ranges([closed], "closed")), **fields)


@pytest.fixture(scope="module")
def subway(shared_data):
    table = load_table(shared_data / "subway" / "turnstile_weather_v2.csv.gz")
    return Dataset.from_table(table, "ENTRIESn_hourly", "datetime", "UNIT")


@pytest.mark.parametrize(("features", "expected_r2"), PUBLISHED_R2.items())
def test_linear_defaults_reproduce_published_r2(subway, features, expected_r2):
    study = TableStudy(subway, make_settings(f"hour {features}", "2011-05-30", model="linear"))
    assert round(compute_metrics(subway.observed, study.full_model.predict(study.features))["r2"], 5) == expected_r2


def test_linear_defaults_reproduce_published_coefficients(subway):
    report = build_table_report(TableStudy(subway, make_settings("hour weekday rain", model="linear")))
    coefficients = [report["intercept"], *(report["coefficients"][name] for name in ("hour", "weekday", "rain"))]
    assert np.round(coefficients, 4).tolist() == [1885.8919, 848.7024, 430.9038, 20.6213]


def test_forest_holdout_r2_on_subway(subway):
    report = build_table_report(TableStudy(subway, make_settings("hour weekday holiday UNIT", "2011-05-30")))
    assert (report["held_out"]["from"], report["held_out"]["until"]) == ("2011-05-25", "2011-05-31")
    assert report["r2_held_out"] >= 0.85


def test_holdout_target_does_not_leak_into_predictions():
    frame, settings = simulate_ridership(), make_settings("time_of_day closed_day stop")
    modified = frame.assign(riders=frame["riders"].where(frame["time"] < "2025-02-17", 0))
    first, second = (TableStudy(make_dataset(each), settings).build_evaluation_set().rows for each in (frame, modified))
    pd.testing.assert_frame_equal(first.drop(columns="observed"), second.drop(columns="observed"))


def test_lag_features_match_a_direct_calculation():
    frame = simulate_ridership(3).sample(frac=0.9, random_state=0, ignore_index=True)
    features = build_dataset_features(make_dataset(frame), make_settings("stop", windows=Windows(72, 24, 24)))
    for row in frame.head(40).itertuples():
        end = row.time.normalize() - pd.Timedelta(days=1)
        window = frame[(frame["stop"] == row.stop) & frame["time"].between(end - pd.Timedelta(days=3), end, "left")]
        expected = [window["riders"].mean(), window["riders"][window["time"].dt.hour == row.time.hour].mean()]
        assert features.iloc[row.Index, 1:3].tolist() == pytest.approx(expected, nan_ok=True)


def test_table_column_takes_precedence_over_derived_feature():
    settings = make_settings("holiday", "2025-01-07")
    assert set(build_dataset_features(make_dataset(TWO_WEEKS.assign(holiday=5)), settings)["holiday"]) == {5}
    assert build_dataset_features(make_dataset(TWO_WEEKS), settings)["holiday"].sum() == 12


def test_numeric_category_is_one_hot_encoded():
    settings = make_settings("time_of_day", model="linear", categories=frozenset({"time_of_day"}))
    coefficients = build_table_report(TableStudy(make_dataset(TWO_WEEKS), settings))["coefficients"]
    assert set(coefficients) == {f"time_of_day: {hour}" for hour in range(0, 24, 4)}


def test_negative_predictions_are_counted_only_for_a_non_negative_target():
    frame = pd.DataFrame({"x": range(40), "riders": [0] * 30 + [100] * 10})
    negative_count = (np.polyval(np.polyfit(frame["x"], frame["riders"], 1), frame["x"]) < 0).sum()
    for offset, expected in ((0, negative_count), (-1, 0)):
        dataset = make_dataset(frame.assign(riders=frame["riders"] + offset), None, None)
        assert (
            build_table_report(TableStudy(dataset, make_settings("x", model="linear")))["negative_predictions"]
            == expected
        )


@pytest.mark.parametrize(
    ("frame", "features", "message"),
    [
        (TWO_WEEKS.query("time < '2025-01-16'"), "rain", "spans 10 days, and needs two weeks. Add 4 more"),
        (TWO_WEEKS, "Rain", 'no column "Rain". Did you mean "rain"'),
        (TWO_WEEKS, "riders", "is the target"),
        (TWO_WEEKS, "", "features is empty"),
        (TWO_WEEKS.assign(riders=3), "rain", "is constant"),
        (TWO_WEEKS.assign(riders=TWO_WEEKS["stop"]), "rain", 'must be numeric, but "riders" holds "A"'),
        (TWO_WEEKS.assign(time="soon"), "rain", '"time" holds no dates'),
        (TWO_WEEKS.replace({pd.Timestamp("2025-01-07"): pd.Timestamp("2052-01-07")}), "rain", "row 8: .*its year"),
        (simulate_ridership(26).assign(id=lambda rows: "row " + rows.index.astype(str)), "id", 'Leave out "id"'),
    ],
)
def test_invalid_input_is_reported(frame, features, message):
    with pytest.raises(MeterwatchError, match=message):
        build_table_report(TableStudy(make_dataset(frame), make_settings(features, model="linear")))


def test_two_weeks_of_daily_rows_are_sufficient():
    dataset = make_dataset(TWO_WEEKS.query("stop == 'A' and time.dt.hour == 0"), series=None)
    assert len(TableStudy(dataset, make_settings("closed_day")).build_evaluation_set().rows) == 7


def test_notes_report_duplicate_timestamps_and_unseen_categories():
    assert not TableStudy(make_dataset(TWO_WEEKS), make_settings("stop", categories=frozenset({"stop"}))).notes
    notes = " ".join(TableStudy(make_dataset(TWO_WEEKS, series=None), make_settings("time")).notes)
    assert "Many rows share their time" in notes
    assert "100% of the held-out rows have a value of time" in notes


def test_band_is_clipped_at_zero_for_a_non_negative_target():
    dataset = make_dataset(simulate_ridership(4).assign(riders=lambda rows: (rows["riders"] - 100).clip(lower=0)))
    assert TableStudy(dataset, make_settings("time_of_day")).build_evaluation_set().rows["lower"].min() == 0


def test_time_column_with_blank_header_is_inferred():
    table = load_table(Upload("riders.csv", TWO_WEEKS.set_index("time").rename_axis(None).to_csv().encode()))
    dataset = Dataset.from_table(table, "riders", infer_time_column(table))
    assert dataset.timestamps.tolist() == TWO_WEEKS["time"].tolist()
