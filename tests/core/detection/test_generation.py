from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from core.detection.generation import compute_output_reference, find_lost_output
from core.domain.incident_costs import price_incidents
from core.domain.incident_kind import Kind
from core.domain.site import Feedback
from core.domain.tariff import Prices, Tariff
from core.domain.time import DAY
from core.models.prediction import Prediction
from tests.support.buildings import make_site, modify_readings, parse_local_time
from tests.support.solar import simulate_array, simulate_sunshine

SUNSHINE = simulate_sunshine()
ARRAY, PEER = simulate_array(SUNSHINE), simulate_array(SUNSHINE, "Hall roof", 60, seed=1)
PREDICTION = Prediction("Solar", pd.DataFrame(), parse_local_time("2024-01-01"))
START, END = parse_local_time("2024-05-06"), parse_local_time("2024-06-17")
PROXIES = ("sunshine", "peer", "none")


def make_solar_site(meter, proxy="sunshine", **fields):
    return make_site(meter, *[PEER] * (proxy == "peer"), weather=SUNSHINE if proxy == "sunshine" else None, **fields)


def find_incidents(site):
    return find_lost_output(site, PREDICTION)[0]


def scale_output(fraction, meter=ARRAY, end="2024-06-17"):
    return modify_readings(meter, "2024-05-06", end, lambda readings: fraction * readings)


@pytest.mark.parametrize("proxy", PROXIES)
@pytest.mark.parametrize("retained_fraction", [0, 2 / 3])
def test_outage_or_lost_string_is_one_incident_of_its_true_size(proxy, retained_fraction):
    meter = scale_output(retained_fraction)
    lost = (ARRAY.readings - meter.readings).sum()
    site = make_solar_site(meter, proxy)
    [incident] = price_incidents(find_incidents(site), site)
    assert (incident.kind, incident.is_open) == (Kind.LOST_OUTPUT, False)
    assert incident.excess == pytest.approx(-lost, rel=0.2 if proxy == "none" else 0.1)
    assert incident.excess_lower < -lost < incident.excess_upper
    assert incident.cost == pytest.approx(-0.16 * incident.excess)
    assert incident.raised - START <= (21 if proxy == "none" and retained_fraction else 4) * DAY
    assert abs(incident.end - END) <= 5 * DAY


@pytest.mark.parametrize("has_sunshine", [True, False])
def test_cloud_raises_at_most_two_incidents_a_year(has_sunshine):
    for seed, latitude in enumerate([35, 52, 60, -38], 20):
        sunshine = simulate_sunshine(seed, latitude, first="2023-08-01")
        site = make_site(simulate_array(sunshine), weather=sunshine if has_sunshine else None)
        assert len(find_incidents(site)) <= 2


@pytest.mark.parametrize("proxy", PROXIES)
def test_incident_is_raised_without_later_readings(proxy):
    meter = scale_output(0.5)
    [incident] = find_incidents(make_solar_site(meter, proxy))

    def find_before(end):
        truncated = replace(meter, readings=meter.readings[meter.readings.index < end])
        return find_incidents(make_solar_site(truncated, proxy))

    assert [(each.raised, each.is_open) for each in find_before(incident.raised)] == [(incident.raised, True)]
    assert not find_before(incident.raised - DAY / 2)


def test_outage_that_every_array_shares_is_found():
    site = make_site(scale_output(0), scale_output(0, PEER))
    assert [each.start for each in find_incidents(site)] == [START]


def test_reference_sums_to_the_stated_loss():
    site = make_solar_site(scale_output(0.5))
    [incident] = find_incidents(site)
    rows = compute_output_reference(site, PREDICTION, incident).query("is_abnormal")
    assert (rows["observed"] - rows["reference"]).sum() == pytest.approx(incident.excess, rel=1e-4)


def test_negative_readings_and_gaps_at_night_give_the_same_loss():
    meter = scale_output(0)
    is_night = SUNSHINE["plane"] == 0
    [expected], [actual] = (
        find_incidents(make_solar_site(replace(meter, readings=readings)))
        for readings in (meter.readings, -meter.readings.mask(is_night))
    )
    assert actual.excess == pytest.approx(expected.excess)


def test_missing_readings_and_a_larger_array_are_not_lost_output():
    assert not find_incidents(make_solar_site(scale_output(np.nan)))
    assert not find_incidents(make_solar_site(scale_output(1.5, end="2025-01-01")))


def test_new_normal_verdict_ends_a_permanent_loss():
    meter, feedback = scale_output(0.5, end="2025-01-01"), {"Solar": Feedback(new_normal_dates=(date(2024, 6, 1),))}
    assert [each.is_open for each in find_incidents(make_solar_site(meter))] == [True]
    [incident] = find_incidents(make_solar_site(meter, feedback=feedback))
    assert incident.end <= parse_local_time("2024-06-01") and not incident.is_open


def test_lost_export_is_costed_at_the_export_price():
    meter = replace(ARRAY, readings=(ARRAY.readings - 15).clip(lower=0), role="export")
    prices = Prices(tariffs={"electricity kWh": Tariff(0.3, 0.2, export_price_per_unit=0.05)})
    site = make_solar_site(scale_output(0, meter), prices=prices)
    [incident] = price_incidents(find_incidents(site), site)
    assert incident.cost == pytest.approx(0.05 * meter.readings[START:END].sum(), rel=0.15)


def test_outage_is_found_on_an_array_that_was_commissioned_after_training():
    meter = modify_readings(scale_output(0), "2023-01-01", "2024-02-01", lambda readings: 0 * readings)
    assert [each.start for each in find_incidents(make_solar_site(meter))] == [START]
