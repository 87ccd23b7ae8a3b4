from dataclasses import replace
from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from core.domain.settings import Descent, Forest, Settings, Windows
from core.domain.site import Feedback
from core.errors import MeterwatchError
from core.models import group, predict
from core.models.inspection import build_feature_table
from core.models.predict import predict_meter, predict_meters
from core.models.regressors.linear import DivergenceError
from tests.support.buildings import (
    LEARN_UNTIL,
    SETTINGS,
    TIMEZONE,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)

PRESETS = ["recommended", "classic"]
SCHOOL = simulate_building()
HALL = simulate_building("Hall", seed=1)


def predict_rows(site, settings=SETTINGS):
    return predict_meter(site, settings, "School").judged.tz_convert(site.timezone)


def compute_rmse(rows):
    return ((rows["observed"] - rows["predicted"]) ** 2).mean() ** 0.5


def test_it_recovers_the_load_profile_with_95_percent_coverage():
    rows = predict_rows(make_site(SCHOOL))
    assert compute_rmse(rows) < 1.7  # the noise alone gives 1.2
    assert 0.92 < rows["observed"].between(rows["lower"], rows["upper"]).mean() < 0.98


def test_classic_has_a_constant_band_of_two_out_of_fold_rmse():
    rows = predict_rows(make_site(SCHOOL), Settings.of("classic", learn_until=LEARN_UNTIL))
    assert np.allclose(rows["upper"] - rows["predicted"], 2 * compute_rmse(rows), rtol=0.35)
    assert np.ptp(rows["upper"] - rows["lower"]) < 1e-3


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("interval", ["5min", "h", "4h", "D"])
def test_every_interval_is_predicted_across_a_clock_change_and_missing_readings(preset, interval):
    meter = simulate_building(interval=interval, until="2024-04-28")
    meter = modify_readings(meter, "2024-03-12", "2024-03-28", np.nan)
    settings = Settings.of(preset, learn_until=date(2024, 3, 3), windows=Windows(168), forest=Forest(trees=4))
    rows = predict_rows(make_site(meter), settings)
    assert rows.index[0] == parse_local_time("2024-03-04")
    assert rows["observed"].equals(meter.readings.tz_convert(TIMEZONE).loc["2024-03-04":])
    assert (rows["lower"] < rows["upper"]).all()
    assert compute_rmse(rows) < 0.3 * rows["observed"].mean()


def test_one_to_five_trees_give_distinct_unbiased_models():
    results = [predict_rows(make_site(SCHOOL), replace(SETTINGS, forest=Forest(trees))) for trees in range(1, 6)]
    assert not any(first["predicted"].equals(second["predicted"]) for first, second in combinations(results, 2))
    assert max(abs((rows["observed"] - rows["base_prediction"]).mean()) for rows in results) < 0.5


def test_training_rows_are_predicted_out_of_fold():
    noise = replace(SCHOOL, readings=SCHOOL.readings * 0 + np.random.default_rng(0).normal(50, 1, len(SCHOOL.readings)))
    frame = predict_meter(make_site(noise), replace(SETTINGS, forest=Forest(min_leaf_rows=1)), "School").frame[:3000]
    assert abs(frame["observed"].corr(frame["base_prediction"])) < 0.1


@pytest.mark.parametrize("preset", PRESETS)
def test_eight_weeks_suffice_and_fewer_report_the_shortfall(preset):
    assert predict_meter(make_site(simulate_building(until="2024-02-25")), Settings.of(preset), "School").is_provisional
    with pytest.raises(MeterwatchError, match=r"46 days .* 10 more days"):
        predict_rows(make_site(simulate_building(until="2024-02-15")), Settings.of(preset))
    with pytest.raises(MeterwatchError, match=r"55 days .* 1 more day\."):
        predict_rows(make_site(simulate_building(until="2024-02-24")), Settings.of(preset))


def test_meters_with_insufficient_history_fail_alone():
    empty = replace(truncate_meter(SCHOOL, parse_local_time("2020")), name="Empty")
    late_meters = simulate_building("July", first="2024-07-01"), simulate_building("May", first="2024-05-01")
    predictions, failures = predict_meters(make_site(SCHOOL, empty, *late_meters), SETTINGS)
    assert {name: prediction.evaluation_start for name, prediction in predictions.items()} == {
        "School": parse_local_time("2024-05-27"),
        "May": parse_local_time("2024-06-26"),
    }
    assert {name for name, failure in failures.items() if failure.is_insufficient_history} == {"Empty", "July"}


def test_a_sparse_meter_does_not_abort_classic():
    site = make_site(modify_readings(HALL, "2024", "2025", np.nan, hours=[3]), SCHOOL)
    predictions, failures = predict_meters(site, Settings.of("classic", forest=Forest(4)))
    assert list(predictions) == ["School"]
    assert failures["Hall"].message.startswith("Hall has only 0 output windows")


@pytest.mark.parametrize("stage", ["predict_without_peers", "predict_with_peers"])
def test_an_unexpected_exception_fails_only_its_meter(stage, monkeypatch):
    def fail_for_hall(first, *arguments, original=getattr(group, stage)):
        return 1 / 0 if getattr(first, "history", first).meter.name == "Hall" else original(first, *arguments)

    monkeypatch.setattr(group, stage, fail_for_hall)
    predictions, failures = predict_meters(make_site(SCHOOL, HALL), SETTINGS)
    assert list(predictions) == ["School"]
    assert failures["Hall"].message == "Hall could not be predicted: ZeroDivisionError: division by zero"
    assert not failures["Hall"].is_insufficient_history


def test_predict_meter_raises_the_original_error():
    with pytest.raises(DivergenceError):
        predict_rows(make_site(SCHOOL), replace(SETTINGS, model="linear", descent=Descent(5)))
    with pytest.raises(MeterwatchError, match=r"meter must be .*\(School\), not 'Gym'"):
        predict_meter(make_site(SCHOOL), SETTINGS, "Gym")


def test_whole_groups_in_parallel_give_the_same_predictions_and_report_progress(monkeypatch):
    site, fractions = make_site(SCHOOL, simulate_building("Daily", interval="D")), []
    expected = predict_meters(site, SETTINGS)[0]
    monkeypatch.setattr(predict, "MIN_PARALLEL_GROUPS", 2)
    for name, prediction in predict_meters(site, SETTINGS, progress=fractions.append)[0].items():
        pd.testing.assert_frame_equal(prediction.frame, expected[name].frame)
    assert fractions == [0.5, 1]


def test_given_peer_predictions_replace_the_peers_fits():
    shared = np.random.default_rng(5).normal(0, 0.3, len(SCHOOL.readings)).cumsum()
    site = make_site(*(replace(meter, readings=meter.readings + 50 + shared) for meter in (SCHOOL, HALL)))
    predictions, fractions = predict_meters(site, SETTINGS)[0], []
    repeated = predict_meter(site, SETTINGS, "School", fractions.append, peer_predictions=predictions)
    pd.testing.assert_frame_equal(repeated.frame, predictions["School"].frame, atol=1e-3)
    assert fractions == [1]


def test_a_past_fault_is_listed_and_excluded_from_training():
    span = "2024-05-04", "2024-05-13"
    prediction = predict_meter(make_site(modify_readings(SCHOOL, *span, 30)), SETTINGS, "School")
    assert prediction.screened_spans == (tuple(map(parse_local_time, span)),)
    assert abs((prediction.judged["observed"] - prediction.judged["base_prediction"]).mean()) < 0.5


def test_a_confirmed_fault_does_not_affect_later_predictions():
    span = "2024-06-03", "2024-06-17"
    feedback = {"School": Feedback(faults=(tuple(map(parse_local_time, span)),))}
    rows = predict_rows(make_site(modify_readings(SCHOOL, *span, 10), feedback=feedback))
    assert compute_rmse(rows.loc["2024-06-17":"2024-06-21"]) < 2


def test_last_years_break_is_predicted_without_a_calendar():
    meter = simulate_building(first="2023-01-01", until="2024-03-03")
    for start, end in (("2023-02-20", "2023-02-25"), ("2024-02-19", "2024-02-24")):
        meter = modify_readings(meter, start, end, -40, hours=range(7, 16))
    rows = predict_rows(make_site(meter), Settings(learn_until=date(2023, 12, 31)))
    assert compute_rmse(rows.loc["2024-02-19":"2024-02-27"]) < 3
    midday = rows.loc["2024-02-19 12:00"]
    assert midday["base_if_open"] - midday["base_if_closed"] == pytest.approx(40, abs=5)


def test_a_record_cold_day_widens_the_band():
    temperature = SCHOOL.temperature_c.copy()
    temperature.loc["2024-06-10":"2024-06-12"] = -12
    rows = predict_rows(make_site(replace(SCHOOL, temperature_c=temperature)))
    width = rows["upper"] - rows["lower"]
    assert set(rows.loc["2024-06-11", "novelty"]) == {"cold"}
    assert width.loc["2024-06-11"].mean() > 2 * width.loc["2024-06-04"].mean()


def test_a_net_meter_is_predicted_below_zero_from_sunshine():
    local = SCHOOL.readings.index.tz_convert(TIMEZONE)
    clearness = np.random.default_rng(3).uniform(0.1, 1, 400)[local.day_of_year]
    sunshine = pd.Series(800 * clearness * np.clip(1 - np.abs(local.hour - 12) / 6, 0, 1), SCHOOL.readings.index)
    net_meter = replace(SCHOOL, readings=SCHOOL.readings - sunshine / 8)
    weather = pd.DataFrame({"temperature_c": SCHOOL.temperature_c, "sunshine_w_m2": sunshine})
    rows = predict_rows(make_site(net_meter, weather=weather))
    assert rows["predicted"].min() < -30
    assert compute_rmse(rows) < 0.6 * compute_rmse(predict_rows(make_site(net_meter)))


def test_a_meter_that_never_reads_below_zero_is_clipped_at_zero():
    rows = predict_rows(make_site(replace(SCHOOL, readings=(SCHOOL.readings - 26).clip(lower=0))))
    assert rows["predicted"].min() == rows["lower"].min() == 0


def test_a_poor_fit_gives_a_note():
    noise = np.random.default_rng(0).exponential(5, len(SCHOOL.readings))
    site = make_site(SCHOOL, replace(SCHOOL, name="Pump", readings=SCHOOL.readings * 0 + noise))
    predictions = predict_meters(site, SETTINGS)[0]
    assert predictions["Pump"].cv_rmse == pytest.approx(1, abs=0.1)  # as for any exponential distribution
    assert "poorly" in predictions["Pump"].notes[0]
    assert predictions["School"].notes == ()


def test_a_training_period_of_low_use_does_not_inflate_cv_rmse():
    is_training = SCHOOL.readings.index < parse_local_time(str(LEARN_UNTIL))
    meter = replace(SCHOOL, readings=SCHOOL.readings * np.where(is_training, 1, 4))
    prediction = predict_meter(make_site(meter), SETTINGS, "School")
    rows = prediction.frame.iloc[-365 * 24 :]
    assert prediction.cv_rmse == pytest.approx(compute_rmse(rows) / rows["observed"].mean(), rel=0.02)


def test_classic_columns_match_a_slow_calculation():
    row = build_feature_table(make_site(SCHOOL), Settings.of("classic"), "School").loc[parse_local_time("2024-03-06")]
    window = SCHOOL.readings.tz_convert(TIMEZONE).loc["2024-02-06":"2024-03-04"]  # Wednesday's input ends on Monday
    expected = [window.mean(), window.median(), window.std(ddof=0), window.min(), window.max()]
    assert row.filter(like="window_").tolist() == pytest.approx(expected, rel=1e-4)
    assert row.filter(like="past_readings").tolist() == pytest.approx(window.tolist(), rel=1e-4)
    assert row["past_readings: -25 h"] == pytest.approx(window.iloc[-1])
