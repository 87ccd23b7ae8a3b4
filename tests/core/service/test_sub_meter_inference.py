import pytest

from core.analytics import reporting_period
from core.service.sub_meter_inference import infer_if_outdated, store_inference
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE
from tests.support.storage import import_meters, simulate_building, truncate_meter


@pytest.mark.parametrize(
    ("max_meters", "expected"),
    [(50, [True, False, True, True, True]), (1, [True, False, False, True, True])],
    ids=["without cutoff", "with cutoff"],
)
def test_large_site_is_searched_again_only_for_a_new_month_or_meter(tmp_path, monkeypatch, max_meters, expected):
    monkeypatch.setattr(reporting_period, "MAX_METERS_WITHOUT_CUTOFF", max_meters)
    service = Workspace(tmp_path).create_site("Town", TIMEZONE)
    meters = [simulate_building(name, 36, seed) for seed, name in enumerate(["Gym", "Hall", "Pool"])]

    def import_and_infer(end, meter_count):
        import_meters(service, *(truncate_meter(each, end) for each in meters[:meter_count]))
        with service.begin_write() as transaction:
            if inference := infer_if_outdated(transaction):
                store_inference(transaction, inference)
        return inference is not None

    steps = ("2024-08-30", 2), ("2024-08-30", 2), ("2024-08-31", 2), ("2024-09-01", 2), ("2024-09-01", 3)
    assert [import_and_infer(*step) for step in steps] == expected
