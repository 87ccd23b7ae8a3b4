"""An import that derives only a window of a long history stores what deriving the whole history does."""

import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from core.io.feed.update import MeterUpdate
from core.service.workspace import Workspace
from core.storage import imports
from core.storage.changes import read_change_marker, read_changes
from tests.support.feed import import_text
from tests.support.meter_files import TIMEZONE

SEED_COUNT = int(os.environ.get("FEED_SEEDS", "1"))
HISTORY_DAYS, NEW_DAYS = 80, 8


def simulate_table(kind, rng):
    """Return the rows of a file by day number. The new days include a clock change."""
    first = pd.Timestamp("2024-10-22", tz=TIMEZONE) - pd.DateOffset(days=HISTORY_DAYS + int(rng.integers(3)))
    freq = {"daily": "D", "power": "30min"}.get(kind, "h")
    edges = pd.date_range(first, first + pd.DateOffset(days=HISTORY_DAYS + NEW_DAYS), freq=freq)
    values = rng.integers(8, 400, len(edges) - 1) / 4
    times = edges[1:] if kind in ("ends", "register") else edges[:-1]
    table = pd.DataFrame({"time": [f"{time:%Y-%m-%d %H:%M}" for time in times]})
    table["Main (kW)" if kind == "power" else "Main (kWh)"] = 50_000 + values.cumsum() if kind == "register" else values
    if kind == "temperature":
        table["temperature_c"] = rng.integers(-5, 20, len(values))
    return table.set_axis((edges[:-1].tz_localize(None) - first.tz_localize(None)).days)


def list_files(table, rng):
    """Return the history, then daily files, of which one is late, one overlaps and one has a gap, then a correction."""
    days = [table.loc[[day]] for day in range(HISTORY_DAYS, HISTORY_DAYS + NEW_DAYS)]
    days[1] = pd.concat(days[:2])
    days.append(days.pop(int(rng.integers(3, 6))))
    days[-2] = days[-2].assign(**{table.columns[1]: lambda rows: rows.iloc[:, 1].mask(np.arange(len(rows)) == 5)})
    correction = days[2].assign(**{table.columns[1]: lambda rows: rows.iloc[:, 1] + 1})
    return [each.to_csv(index=False) for each in (table.loc[: HISTORY_DAYS - 1], *days, correction)]


def import_and_observe(service, text):
    with service.begin_read() as transaction:
        marker = read_change_marker(transaction)
    record = import_text(service, text)
    with service.begin_read() as transaction:
        changes = read_changes(transaction, marker)
    return record.summary, record.notes, changes


def assert_same_state(actual, expected):
    first, second = (each.load_site().meters["Main"] for each in (actual, expected))
    frames = (
        each.readings.to_frame().assign(temperature=each.temperature_c, gap=each.gap_use) for each in (first, second)
    )
    pd.testing.assert_frame_equal(*frames)
    assert first.register_jumps == second.register_jumps
    assert actual.list_meters() == expected.list_meters()
    assert actual.list_conventions() == expected.list_conventions()


@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize("kind", ["starts", "ends", "daily", "power", "register", "temperature"])
def test_window_stores_what_the_whole_history_does(tmp_path, monkeypatch, kind, seed):
    rng, counts = np.random.default_rng([seed, *kind.encode()]), Counter()
    windowed, whole = (Workspace(tmp_path / name).create_site("School", TIMEZONE) for name in ("windowed", "whole"))
    write_update = imports.ImportWriter.write_update

    def count_update(writer, update: MeterUpdate):
        counts[update.window is not None] += 1
        write_update(writer, update)

    monkeypatch.setattr(imports.ImportWriter, "write_update", count_update)
    for text in list_files(simulate_table(kind, rng), rng):
        observed = import_and_observe(windowed, text)
        with monkeypatch.context() as patch:
            patch.setattr(imports, "select_window", lambda *_: None)
            assert observed == import_and_observe(whole, text)
        assert_same_state(windowed, whole)
    assert counts[True] >= (3 if kind == "register" else NEW_DAYS)

    # An undo derives the meter again from the stored rows.
    for service in (windowed, whole):
        service.undo_import(service.list_imports()[2].id)
    assert_same_state(windowed, whole)


@pytest.mark.parametrize(
    ("header", "freq", "options"),
    [
        ("time,Main (kWh),temperature_c", "h", {}),
        ("time,Main (kWh)", "15min", {}),
        ("time,Main (kWh)", "h", {"stamps": "end"}),
    ],
    ids=["new series", "other interval", "other stamps"],
)
def test_rows_that_change_how_a_meter_is_read_keep_its_history(tmp_path, monkeypatch, header, freq, options):
    history = simulate_table("starts", np.random.default_rng(0))
    times = pd.date_range(pd.Timestamp(history["time"].iloc[-1]) + pd.Timedelta(hours=1), periods=48, freq=freq)
    rows = (f"{time},{number % 7 + 1}" + ",4" * (header.count(",") - 1) for number, time in enumerate(times))
    texts = {history.to_csv(index=False): {}, "\n".join([header, *rows]): options}
    services = [Workspace(tmp_path / name).create_site("School", TIMEZONE) for name in ("windowed", "whole")]
    for service in services:
        for text, each in texts.items():
            import_text(service, text, **each)
        monkeypatch.setattr(imports, "select_window", lambda *_: None)
    assert_same_state(*services)
    assert services[0].load_site().meters["Main"].readings.count() > len(history)
