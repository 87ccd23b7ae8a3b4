"""Progress bars for slow results, which are computed once and shared between browser tabs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import streamlit as st

from core.service.cache import RESULT_CACHE, Progress

T = TypeVar("T")

TRAINING_LABEL = "Learning what is normal"


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """Yield a callback that takes the fraction done. The bar appears at its first call, and is removed on exit."""
    placeholder = st.empty()
    try:
        yield lambda fraction: placeholder.progress(min(float(fraction), 1.0), label)
    finally:
        placeholder.empty()


def compute_cached(key: object, compute: Callable[[Progress], T], label: str) -> T:
    """Return the result of `compute`. Every tab that gives `key` gets the same object, so do not mutate it."""
    with show_progress(label) as progress:
        return RESULT_CACHE.get_or_compute(key, compute, progress)
