from queue import Empty, Queue

import pytest

from pages.components.prefetch import Prefetcher


def test_tasks_wait_for_foreground_work_run_once_and_survive_an_error():
    prefetcher, results = Prefetcher(idle_seconds=0.01), Queue()
    with prefetcher.pause():
        prefetcher.submit("failing", lambda: 1 / 0)
        for key in ("first", "first", "second"):
            prefetcher.submit(key, lambda key=key: results.put(key))
        with pytest.raises(Empty):
            results.get(timeout=0.1)
    assert [results.get(timeout=60), results.get(timeout=60)] == ["first", "second"]
    prefetcher.submit("third", lambda: results.put("third"))
    assert results.get(timeout=60) == "third"
