"""Interpreter settings for short-lived processes."""

import gc
import os


def tune_for_short_process() -> None:
    """Shorten start-up. Call it before importing NumPy."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads busy-wait during imports
    gc.set_threshold(100_000)  # garbage collection takes a fifth of the import time
