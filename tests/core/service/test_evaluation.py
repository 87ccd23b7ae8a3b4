"""Evaluating a stored site, cached predictions, and the effect of each verdict on the real model."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from core.domain.config import MeterConfig
from core.domain.incident_kind import Explanation, Kind
from core.domain.incident_record import Verdict
from core.domain.settings import Forest, Settings
from core.domain.tariff import Prices, Tariff
from core.errors import MeterwatchError
from core.models.predict import MeterFailure
from core.pipeline import run_pipeline
from core.result import Result
from core.service import evaluation, predictions
from core.service.cache import compute_digest
from core.service.workspace import Workspace
from tests.support.buildings import parse_local_time
from tests.support.storage import (
    add_load,
    import_meters,
    make_incident,
    make_meter,
    simulate_building,
    store_incidents,
    truncate_meter,
)

LEARN_UNTIL = date(2024, 3, 10)
BASELOAD_RISE = add_load(simulate_building(weeks=22), 8, "2024-03-19", "2025-01-01")


@pytest.fixture
def service(service):
    service.update_config(settings=Settings(learn_until=LEARN_UNTIL))
    return service


def import_and_evaluate(service, *meters):
    import_meters(service, *meters)
    service.run_evaluation()
    return [record for record in service.list_incident_records() if not (record.is_withdrawn or record.is_accepted)]


def record_verdict_on_all(service, records, verdict, **options):
    """Return the decision's id, and the costliest record."""
    decision_id = service.record_verdict([record.id for record in records], verdict, **options)
    return decision_id, max(records, key=lambda record: record.incident.cost)


def predict_last_night(service):
    return service.run_evaluation()[0].predictions["Gym"].frame["predicted"].iloc[-24:].min()


def test_daily_evaluations_raise_the_same_incidents_as_one_run(service):
    service.update_config(settings=Settings())
    meters = [
        add_load(simulate_building(), 25, "2024-03-29 19:00", "2024-04-01 05:00"),
        add_load(simulate_building("Pool", seed=1), 8, "2024-04-01", "2025"),
    ]
    first_seen = {}
    for day in pd.date_range("2024-03-29", "2024-04-04"):
        for record in import_and_evaluate(service, *(truncate_meter(meter, day) for meter in meters)):
            first_seen.setdefault(record.id, (record.incident.meter, record.incident.raised))
    expected = run_pipeline(service.load_site()).incidents
    assert service.load_settings().learn_until == date(2024, 3, 6)  # three quarters of the first evaluation's readings
    assert sorted(first_seen.values()) == sorted((each.meter, each.raised) for each in expected)
    assert {record.incident for record in service.list_incident_records()} == set(expected)
    assert {each.meter for each in expected} == {"Gym", "Pool"}


def test_evaluation_stores_daily_totals_and_skipped_meters(service):
    gym = truncate_meter(simulate_building(), "2024-04-02 06:00")
    import_and_evaluate(service, gym, make_meter([1] * 48, "2024-03-30", "New"))
    totals, last_run = service.load_daily_totals().set_index("date"), service.get_last_evaluation()
    expected_total = gym.readings.tz_convert(service.timezone)["2024-03-31"].sum()
    assert totals.loc["2024-03-31", "observed"] == pytest.approx(expected_total)
    assert service.load_daily_totals(last_days=3)["coverage"].tolist() == [1, 1, 0.25]
    assert totals["is_evaluated"].idxmax() == pd.Timestamp("2024-03-11")
    assert (list(last_run.skipped_meters), last_run.has_failures, last_run.is_current) == (["New"], False, True)
    service.update_config(sensitivity=5)
    assert not service.get_last_evaluation().is_current


def test_failed_meter_keeps_its_incidents(service, monkeypatch):
    failures = {"Pool": MeterFailure("Pool failed.", False)}
    monkeypatch.setattr(evaluation, "run_pipeline", lambda site, *_: Result(site, {}, [], failures))
    store_incidents(service, make_incident(), make_incident(name="Pool"))
    assert [record.incident.meter for record in import_and_evaluate(service)] == ["Pool"]
    last_run = service.get_last_evaluation()
    assert (last_run.skipped_meters, last_run.has_failures) == ({"Pool": "Pool failed."}, True)


def test_slow_evaluation_does_not_overwrite_that_of_a_newer_revision(service, monkeypatch, tmp_path):
    def run_outdated_pipeline(site, *_):
        monkeypatch.undo()
        import_and_evaluate(replace(service, cache_directory=tmp_path / "other"), make_meter([1]))
        return Result(site, {}, [make_incident()], {})

    monkeypatch.setattr(evaluation, "run_pipeline", run_outdated_pipeline)
    assert import_and_evaluate(service) == []
    assert service.get_last_evaluation().is_current


def test_viewer_can_refresh_the_evaluation_which_fills_the_prediction_cache(workspace, service, monkeypatch):
    import_meters(service, simulate_building(seed=11))
    viewer = Workspace(workspace.directory, read_only=True).get_site(service.name)
    viewer.refresh_evaluation()
    monkeypatch.delattr(evaluation, "run_pipeline")
    monkeypatch.delattr(predictions, "predict_meters")
    viewer.refresh_evaluation()
    assert (viewer.get_last_evaluation().is_current, list(viewer.predict_meters())) == (True, ["Gym"])


def test_cached_predictions_use_each_meters_settings_and_follow_the_readings(service):
    pool_settings = Settings(forest=Forest(trees=4), learn_until=date(2024, 3, 17))
    service.update_config(meter_configs={"Pool": MeterConfig(settings=pool_settings)})
    import_meters(service, simulate_building(), simulate_building("Pool", seed=1), make_meter([1], name="New"))
    cached, expected = service.predict_meters(), run_pipeline(service.load_site()).predictions
    assert list(cached) == ["Gym", "Pool"]
    for name, prediction in cached.items():
        pd.testing.assert_frame_equal(prediction.frame, expected[name].frame)
        assert service.predict_meter(name) is prediction
    with pytest.raises(MeterwatchError, match="New"):
        service.predict_meter("New")
    import_meters(service, make_meter([77], "2024-04-01"))
    assert service.predict_meter("Gym").frame["observed"].max() == 77


def test_preview_equals_an_evaluation_at_that_sensitivity_and_stores_nothing(service):
    gym = simulate_building()
    for index, day in enumerate(pd.date_range("2024-03-12", periods=6, freq="7D")):
        gym = add_load(gym, 2 * 1.7**index, f"{day:%F} 20:00", f"{day:%F} 23:00")
    service.update_config(sensitivity=1)
    stored = import_and_evaluate(service, gym)
    ledger = service.preview_ledger(5)
    preview = ledger.records
    assert {record.id for record in preview} == {0, *(record.id for record in stored)}
    assert service.list_incident_records() == service.preview_ledger(1).records == stored
    service.update_config(sensitivity=5, min_alert_cost=0)
    assert {each.incident for each in import_and_evaluate(service)} == {each.incident for each in preview}
    day_count = (gym.readings.index[-1].tz_convert(service.timezone).date() - LEARN_UNTIL).days
    assert service.compute_monthly_alert_rate(service.load_ledger()) == pytest.approx(
        len(preview) / day_count * 365.25 / 12
    )


def test_real_fault_is_excluded_from_training(service):
    records = import_and_evaluate(service, truncate_meter(BASELOAD_RISE, "2024-03-26"))
    decision_id, record = record_verdict_on_all(service, records, Verdict.REAL_FAULT)
    import_meters(service, BASELOAD_RISE)
    assert predict_last_night(service) == pytest.approx(10, abs=1)
    assert service.match_incident_record(record.incident).incident.is_open
    service.undo_decision(decision_id)
    assert predict_last_night(service) > 15


def test_new_normal_is_predicted_from_its_date(service):
    records = import_and_evaluate(service, truncate_meter(BASELOAD_RISE, "2024-04-01"))
    decision_id, record = record_verdict_on_all(service, records, Verdict.NEW_NORMAL)
    assert service.load_site().feedback["Gym"].new_normal_dates == (date(2024, 3, 19),)
    assert import_and_evaluate(service, truncate_meter(BASELOAD_RISE, "2024-04-08")) == []
    assert predict_last_night(service) == pytest.approx(18, abs=1.5)
    [stored] = (each for each in service.list_incident_records() if each.id == record.id)
    assert stored.incident == record.incident
    service.undo_decision(decision_id)
    assert record.id in [each.id for each in import_and_evaluate(service) if each.incident.is_open]


@pytest.mark.parametrize(("fault_end", "state"), [("2024-04-01 12:00", "confirmed"), ("2025-01-01", "not fixed")])
def test_fix_is_verified_against_later_readings(service, fault_end, state):
    def check_fix_on(day):
        import_and_evaluate(service, truncate_meter(gym, day))
        return next(fix for fix in service.load_ledger().fixes if record.id in fix.record_ids)

    gym = add_load(simulate_building(), 8, "2024-03-19", fault_end)
    records = import_and_evaluate(service, truncate_meter(gym, "2024-04-01"))
    _, record = record_verdict_on_all(service, records, Verdict.FIXED, day=date(2024, 4, 1))
    assert check_fix_on("2024-04-02").state == "waiting"
    check, expected_saving = check_fix_on("2024-04-12"), 8 * 24 * 10 * 0.16 * (state == "confirmed")
    assert (check.state, check.saving) == (state, pytest.approx(expected_saving, rel=0.15))


def test_expected_closure_is_no_longer_raised(service):
    gym = simulate_building()
    closure = slice(parse_local_time("2024-03-19"), parse_local_time("2024-03-29 23:00"))
    gym.readings.loc[closure] = gym.readings.clip(upper=10.3)
    [record] = import_and_evaluate(service, truncate_meter(gym, "2024-03-21"))
    assert record.incident.kind == Kind.LOOKS_CLOSED
    service.record_verdict([record.id], Verdict.EXPECTED_EVENT, day=date(2024, 3, 29))
    assert import_and_evaluate(service, gym) == []
    assert service.match_incident_record(record.incident).verdict == Verdict.EXPECTED_EVENT


def test_false_alarm_suppresses_a_similar_incident_but_not_a_larger_one(service):
    gym = simulate_building()
    for kw, day in ((60, "2024-03-12"), (50, "2024-04-02"), (300, "2024-04-18")):
        gym = add_load(gym, kw, f"{day} 11:00", f"{day} 13:00")
    [first] = import_and_evaluate(service, truncate_meter(gym, "2024-03-20"))
    decision_id = service.record_verdict([first.id], Verdict.FALSE_ALARM)
    assert [record.incident.start.day for record in import_and_evaluate(service, gym)] == [12, 18]
    service.undo_decision(decision_id)
    assert len(import_and_evaluate(service)) == len(service.list_incident_records()) == 3
    service.record_verdict([first.id], Verdict.FALSE_ALARM)
    assert len(import_and_evaluate(service)) == 3  # all three have now been reported


def test_corrected_readings_resize_or_void_even_a_confirmed_incident(service):
    def import_spike(kw):
        [record] = import_and_evaluate(
            service, add_load(simulate_building(), kw, "2024-04-02 19:00", "2024-04-03 05:00")
        )
        return record

    service.record_verdict([import_spike(300).id], Verdict.REAL_FAULT)
    assert import_spike(30).incident.cost == pytest.approx(30 * 10 * 0.16, rel=0.1)
    assert import_spike(0).incident.explanation == Explanation.CORRECTED_READINGS
    assert service.load_ledger().sum_waste().cost == 0


def test_new_prices_reprice_the_records_without_an_evaluation(service):
    [before] = import_and_evaluate(service, add_load(simulate_building(), 30, "2024-04-02 19:00", "2024-04-03 05:00"))
    digest = compute_digest(service.load_site())
    service.update_config(prices=Prices("£", {"electricity kWh": Tariff(0.32, 0.1)}))
    [after] = service.list_incident_records()
    assert (after.incident.cost, after.incident.currency) == (pytest.approx(2 * before.incident.cost), "£")
    assert (service.get_last_evaluation().is_current, compute_digest(service.load_site())) == (True, digest)


def test_provisional_incident_is_stored_and_outlasts_the_first_model(service):
    gym = add_load(simulate_building(), 25, "2024-01-19 19:00", "2024-01-22 05:00")
    import_and_evaluate(service, truncate_meter(gym, "2024-01-24"))
    [record] = service.list_incident_records()
    assert (record.incident.is_provisional, record.incident.excess) == (True, pytest.approx(25 * 58, rel=0.15))
    assert service.predict_meter("Gym").is_profile
    import_and_evaluate(service, gym)
    kept = service.list_incident_records()[0]
    assert (kept.id, kept.is_withdrawn, kept.incident.is_open) == (record.id, False, False)
    assert not service.predict_meter("Gym").is_profile
