from datetime import date

import pytest

from core.analytics.reporting_period import ReportingPeriod, find_reporting_period, truncate_incidents
from core.domain.site import Site
from tests.support.buildings import TIMEZONE, parse_local_time
from tests.support.storage import make_incident, make_meter


@pytest.mark.parametrize(
    ("meter_count", "day_count", "last", "has_cutoff"),
    [
        (50, 380, date(2025, 1, 14), False),
        (51, 380, date(2024, 12, 31), True),
        (51, 366, date(2024, 12, 31), True),
        (51, 365, date(2024, 11, 30), True),
        (51, 100, date(2024, 4, 9), False),
    ],
)
def test_large_site_with_half_a_year_ends_at_its_last_whole_month(meter_count, day_count, last, has_cutoff):
    meters = {str(name): make_meter([1] * day_count, name=str(name), freq="D") for name in range(meter_count)}
    period = find_reporting_period(Site("Town", TIMEZONE, meters))
    assert (period.last, period.cutoff) == (last, last if has_cutoff else None)


def test_dates_after_the_cutoff_use_all_readings():
    period = ReportingPeriod(date(2024, 1, 1), cutoff := date(2024, 11, 30), cutoff)
    assert period.select_dates((period.first, date(2024, 6, 30))).cutoff == cutoff
    assert period.select_dates((period.first, date(2024, 12, 5))).cutoff is None


def test_incident_that_continues_after_the_cutoff_is_the_same_as_it_grows():
    earlier, later = make_incident("2024-02-02"), make_incident("2024-03-01")
    results = [
        truncate_incidents(
            [earlier, make_incident("2024-02-29 14:00", hours, excess=rate * hours), later], date(2024, 2, 29), TIMEZONE
        )
        for hours, rate in ((20, 3.0), (70, 3.03))
    ]
    assert results[0] == results[1]
    assert [(each.end, each.excess) for each in results[0]] == [
        (earlier.end, 2440),
        (parse_local_time("2024-03-01"), pytest.approx(30, rel=0.05)),
    ]
