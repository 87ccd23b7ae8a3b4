from dataclasses import replace

import numpy as np
import pytest

from core.api import check
from core.detection.residuals import Residuals
from core.detection.statistics import compute_statistics
from tests.support.buildings import (
    SETTINGS,
    make_site,
    modify_readings,
    parse_local_time,
    simulate_building,
    truncate_meter,
)


def build_statistics(meter):
    result = check(make_site(meter), SETTINGS)
    return compute_statistics(Residuals.from_prediction(result.site, result.predictions[meter.name]))


@pytest.mark.parametrize(("interval", "cells_per_day"), [("h", 24), ("4h", 6), ("D", 1)])
def test_statistics_do_not_depend_on_later_readings(interval, cells_per_day):
    meter = modify_readings(simulate_building(interval=interval), "2024-06-10", "2024-06-30", 12)
    meter = modify_readings(meter, "2024-06-04", "2024-06-06", lambda _: np.nan)
    complete, truncated = map(build_statistics, (meter, truncate_meter(meter, parse_local_time("2024-06-19 12:00"))))
    cell_count = int(23.5 * cells_per_day)
    assert np.isfinite(complete).all()
    np.testing.assert_allclose(truncated[:, :cell_count], complete[:, :cell_count], atol=1e-4)


def test_statistics_do_not_depend_on_the_unit():
    meter = simulate_building()
    scaled = replace(meter, readings=1024 * meter.readings)
    np.testing.assert_allclose(build_statistics(scaled), build_statistics(meter), atol=1e-3)
