from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

from core.domain.calendar import Calendar
from core.service.cache import SharedCache, compute_digest
from tests.support.buildings import make_site
from tests.support.storage import make_meter


def test_waiting_thread_sees_the_progress_and_shares_the_result():
    cache, has_started, has_waited, fractions = SharedCache(2), Event(), Event(), []

    def compute_result(report_progress):
        report_progress(0.5)
        has_started.set()
        has_waited.wait(60)
        return "first"

    def record_progress(fraction):
        fractions.append(fraction)
        has_waited.set()

    with ThreadPoolExecutor() as executor:
        executor.submit(cache.get_or_compute, "key", compute_result)
        has_started.wait(60)
        assert cache.get_or_compute("key", lambda _: "second", record_progress) == "first"
    assert fractions[0] == 0.5


def test_exception_is_not_cached():
    cache = SharedCache(2)
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute("key", lambda _: 1 / 0)
    assert cache.get_or_compute("key", lambda _: 1) == 1


def test_digest_covers_every_reading_and_the_calendar_but_not_alert_settings():
    values = np.ones(200_000)
    site = make_site(make_meter(values))
    changed_site = make_site(make_meter(values + (np.arange(len(values)) == 123_457)))
    assert compute_digest(replace(site, min_alert_cost=1)) == compute_digest(site)
    assert len({*map(compute_digest, (site, changed_site, replace(site, calendar=Calendar("NO"))))}) == 3
