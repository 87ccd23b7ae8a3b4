"""Inferring sub-meters from the readings, confirming them, and deleting a main meter."""

from dataclasses import replace

import numpy as np
import pytest

from core.detection.sub_meter_inference import infer_main_meters
from core.domain.site import Site
from core.io.meter_files import read_meter_files
from core.reporting.context import load_report_context
from core.reporting.report import get_default_month, render_monthly_report
from core.service.sub_meters import list_unconfirmed_sub_meters, review_sub_meters
from core.service.workspace import create_temporary_site
from tests.support.buildings import TIMEZONE
from tests.support.storage import make_meter, simulate_building

MAIN_METERS = {"Wing": "Main", "Kitchen": "Wing"}


def simulate_tree():
    """Return a main meter, its sub-meter with a sub-meter of its own, and a smaller building on the same timetable."""
    rng, office = np.random.default_rng(0), simulate_building().readings.to_numpy()
    hours = np.arange(len(office)) % 24
    kitchen = rng.normal(10, 1, len(office)) + 10 * (hours == 12)
    wing = kitchen + office
    main = wing + rng.normal(30, 1, len(office))
    loads = {"Main": main, "Wing": wing, "Kitchen": kitchen, "Annex": simulate_building(seed=5).readings.to_numpy() / 3}
    return {name: make_meter(values, name=name) for name, values in loads.items()}


@pytest.fixture
def service():
    service = create_temporary_site(Site("Town", TIMEZONE, simulate_tree()))
    assert service.infer_sub_meters()
    return service


def test_nearest_main_meter_is_inferred():
    assert infer_main_meters(simulate_tree().values()) == MAIN_METERS


@pytest.mark.parametrize("factor", [1, 1.5])
def test_duplicate_or_multiple_is_not_a_main_meter(factor):
    meter = simulate_building()
    assert infer_main_meters([meter, replace(meter, name="Copy", readings=meter.readings * factor)]) == {}


def test_real_sub_meters_are_found_and_separate_buildings_are_not_paired(shared_data):
    meters = read_meter_files([shared_data / "high-school" / "power.csv"], "America/New_York").meters
    assert infer_main_meters(meters.values()) == dict.fromkeys(meters.keys() - {"Main"}, "Main")
    meters = read_meter_files([shared_data / "campus" / "readings.csv.gz"], "Europe/London").meters
    assert infer_main_meters(meters.values()) == {}


def test_report_counts_unconfirmed_sub_meters_once_and_says_so():
    context = load_report_context(create_temporary_site(Site("Town", TIMEZONE, simulate_tree())))
    assert context.config.main_meters == MAIN_METERS
    assert "Main includes Wing; Wing includes Kitchen" in render_monthly_report(context, get_default_month(context))


def test_rejected_sub_meter_is_not_inferred_again(service):
    assert list_unconfirmed_sub_meters(service) == MAIN_METERS
    review_sub_meters(service, ["Wing"], ["Kitchen"])
    assert not service.infer_sub_meters()
    assert (service.load_config().main_meters, list_unconfirmed_sub_meters(service)) == ({"Wing": "Main"}, {})


def test_sub_meters_of_a_deleted_meter_pass_to_its_main_meter(service):
    service.delete_meter("Wing")
    assert service.load_config().main_meters == {"Kitchen": "Main"}
    service.delete_meter("Main")
    assert service.load_config().main_meters == {}
