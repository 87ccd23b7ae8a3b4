from dataclasses import replace
from datetime import date

import pytest

from core.domain.config import DEFAULT_SENSITIVITY
from core.domain.incident_kind import Kind
from core.errors import MeterwatchError
from core.evaluation.fault_injection import find_detection_limits, inject_fault, list_faults, run_fault_injection
from core.models.predict import predict_meters
from core.reporting.injection import describe_miss
from tests.support.buildings import SETTINGS, make_site, parse_local_time, simulate_building

SITE = make_site(simulate_building(until="2024-06-23"))


@pytest.fixture(scope="module")
def predictions():
    return predict_meters(SITE, SETTINGS)[0]


def run_injection(predictions, kind, size, start=date(2024, 6, 3)):
    return run_fault_injection(SITE, SETTINGS, "School", kind, start, size, DEFAULT_SENSITIVITY, predictions)


def test_large_fault_is_detected_and_sized(predictions):
    injection = run_injection(predictions, Kind.LEFT_ON, 0.5)
    assert (injection.start, injection.incident.kind) == (parse_local_time("2024-06-07 18:00"), Kind.LEFT_ON)
    assert injection.excess == pytest.approx(59 * 0.5 * SITE.meters["School"].readings.mean())  # until Monday 05:00
    assert injection.incident.excess == pytest.approx(injection.excess, rel=0.1)


def test_fault_below_the_noise_is_missed(predictions):
    injection = run_injection(predictions, Kind.SPIKE, 0.02)
    assert injection.incident is None and "ordinary ups and downs" in describe_miss(injection)


def test_miss_outside_the_band_is_not_attributed_to_noise(predictions):
    injection = run_injection(predictions, Kind.LEFT_ON, 0.5)
    assert "100% of its readings left the band, yet" in describe_miss(replace(injection, overlapping_incidents=()))
    explained = replace(injection.incident, explanation="cold snap")
    assert "listed as cold snap" in describe_miss(replace(injection, overlapping_incidents=(explained,)))


@pytest.mark.parametrize(("start", "message"), [(date(2024, 5, 26), "training period"), (date(2025, 1, 1), "readings")])
def test_start_outside_the_evaluation_period_is_rejected(predictions, start, message):
    with pytest.raises(MeterwatchError, match=f"start must be .*{message}"):
        run_injection(predictions, Kind.SPIKE, 0.5, start)


def test_detection_limit_is_lower_for_a_persistent_fault(predictions):
    sizes = find_detection_limits(SITE, SETTINGS, "School", DEFAULT_SENSITIVITY, predictions).set_index("kind")["size"]
    assert sizes[Kind.BASELOAD_RISE] < sizes[Kind.SPIKE] <= 0.8


@pytest.mark.parametrize("kind", [Kind.EARLY_START, Kind.LATE_STOP])
def test_schedule_fault_is_listed_at_its_injected_size(predictions, kind):
    injection = run_injection(predictions, kind, 0.4)
    assert injection.excess == pytest.approx(10 * 3 * 0.4 * SITE.meters["School"].readings.mean())
    assert (injection.incident.kind, injection.incident.excess) == (kind, pytest.approx(injection.excess, rel=0.15))


def test_generation_meter_loses_a_fraction_of_each_reading():
    meter, hours = replace(SITE.meters["School"], role="generation"), SITE.calendar.opening_hours
    [kind] = list_faults(meter)
    ratios = inject_fault(meter, SITE.timezone, kind, date(2024, 6, 3), 0.4, hours).readings / meter.readings
    assert kind == Kind.LOST_OUTPUT
    assert ratios[ratios != 1].tolist() == pytest.approx([0.6] * 14 * 24)
